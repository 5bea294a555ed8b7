# priced.yaml behind a JWT and every kind of limit.
models:
  main:
    base_url: ${UPSTREAM_URL}
    model: bench-model
    max_concurrency: 10000
    price: { input: 0.15, output: 0.6 }

tools:
  query_order_by_id:
    description: Look up an order by its id.
    parameters: { type: object, properties: { order_id: { type: string } }, required: [order_id] }
    module: ./order-tool.mjs
    effect: read

agents:
  support:
    model: main
    instructions: You are a customer service agent for an online shop.
    tools: [query_order_by_id]

auth:
  jwt: { secret: '${JWT_SECRET}', issuer: bench, audience: gateway }

limits:
  per_tenant: &limits { rate: { requests: 100000000, per: 1m }, daily_tokens: 100000000000, daily_cost: 1000000 }
  per_user: *limits
