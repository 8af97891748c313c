# yaml-language-server: $schema=../../internal/definition/schema.json
# JSON:API keeps a row's fields under attributes, and its links may be objects.
service: blog
aggregates:
  authorStats:
    source:
      url: ${API_URL}/articles?filter[author]={id}
      headers: {Accept: application/vnd.api+json}
      rows: /data
      paging: {next: /links/next}
    fields:
      articles: {op: count}
      meanWords: {op: avg, of: /attributes/words, round: 0}
