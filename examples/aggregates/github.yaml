# yaml-language-server: $schema=../../internal/definition/schema.json
# GitHub pages by Link header, which needs no rule, and throttles with 403.
service: repos
aggregates:
  openIssues: # the id is a repository of GITHUB_OWNER
    source:
      url: ${GITHUB_API_URL:-https://api.github.com}/repos/${GITHUB_OWNER}/{id}/issues?state=open&direction=asc&per_page=100
      auth: {bearer: "${GITHUB_TOKEN}"}
      headers: {Accept: application/vnd.github+json}
      rate: 5000/h
    load_timeout: 15m # a minute allows only 83 pages at this rate
    fields:
      issues: {op: count, where: {/pull_request/url: null}, optional: true}
      pullRequests: {op: count, of: /pull_request, optional: true}
      comments: {op: sum, of: /comments}
      authors: {op: distinct, of: /user/login, optional: true} # user may be null
    empty: zero
    webhook: # subscribe to issues, issue comments and pull requests
      verify: github
      secret: ${GITHUB_WEBHOOK_SECRET}
      ids: [/repository/name, /changes/new_repository/name]
    sweep: # GitHub does not send a failed event again
      schedule: "0 3 * * *"
      url: ${GITHUB_API_URL:-https://api.github.com}/orgs/${GITHUB_OWNER}/repos?per_page=100 # /users/ for a person's
      id: /name
