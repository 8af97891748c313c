# yaml-language-server: $schema=../../internal/definition/schema.json
# GitHub's GraphQL API, which reports a rate limit as an error under status 200.
service: repos
aggregates:
  openPullRequests: # the id is a repository of GITHUB_OWNER
    source:
      url: ${GITHUB_API_URL:-https://api.github.com}/graphql
      auth: {bearer: "${GITHUB_TOKEN}"}
      body:
        query: |
          query($owner: String!, $name: String!, $after: String) {
            repository(owner: $owner, name: $name) {
              pullRequests(states: OPEN, first: 100, after: $after) {
                totalCount
                nodes { id isDraft additions author { login } }
                pageInfo { endCursor hasNextPage }
              }
            }
          }
        variables: {owner: "${GITHUB_OWNER}", name: "{id}"}
      rows: /data/repository/pullRequests/nodes
      paging:
        cursor:
          into: /variables/after
          from: /data/repository/pullRequests/pageInfo/endCursor
          more: /data/repository/pullRequests/pageInfo/hasNextPage
      rate: 5000/h
    load_timeout: 15m # a minute allows only 83 pages at this rate
    fields:
      open: {op: count}
      drafts: {op: count, where: {/isDraft: true}}
      linesAdded: {op: sum, of: /additions}
      authors: {op: distinct, of: /author/login, optional: true} # a deleted account is null
    empty: zero
    webhook: # subscribe to pull requests
      verify: github
      secret: ${GITHUB_WEBHOOK_SECRET}
      ids: [/repository/name]
    sweep: # GitHub does not send a failed event again
      schedule: "0 3 * * *"
      url: ${GITHUB_API_URL:-https://api.github.com}/graphql
      body:
        query: |
          query($owner: String!, $after: String) {
            repositoryOwner(login: $owner) {
              repositories(ownerAffiliations: OWNER, first: 100, after: $after) { nodes { name } pageInfo { endCursor hasNextPage } }
            }
          }
        variables: {owner: "${GITHUB_OWNER}"}
      rows: /data/repositoryOwner/repositories/nodes
      paging:
        cursor:
          into: /variables/after
          from: /data/repositoryOwner/repositories/pageInfo/endCursor
          more: /data/repositoryOwner/repositories/pageInfo/hasNextPage
      id: /name
