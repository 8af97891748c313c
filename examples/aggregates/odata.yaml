# yaml-language-server: $schema=../../internal/definition/schema.json
# An OData service behind OAuth2 client credentials.
service: sales
aggregates:
  customerFreight:
    source:
      url: ${API_URL}/Orders?$filter=CustomerID eq '{id}'&$select=OrderID,Freight,ShipCountry
      auth:
        oauth2:
          token_url: ${TOKEN_URL}
          client_id: ${CLIENT_ID}
          client_secret: ${CLIENT_SECRET}
          scopes: [orders.read]
      rows: /value
      paging: {next: /@odata.nextLink}
    fields:
      freight: {op: sum, of: /Freight, by: /ShipCountry}
