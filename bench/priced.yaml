# The benchmark agent with a price, which a cost budget needs.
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
