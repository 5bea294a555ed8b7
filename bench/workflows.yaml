# The agent of gateway.yaml, on its own and as a stage.
models:
  main:
    base_url: ${UPSTREAM_URL}
    model: bench-model
    max_concurrency: 10000

tools:
  query_order_by_id:
    description: Look up an order by its id.
    parameters: { type: object, properties: { order_id: { type: string } }, required: [order_id] }
    module: ./order-tool.mjs
    effect: read
  update_order:
    description: A write, which takes no time.
    parameters: { type: object, properties: { order_id: { type: string } } }
    module: ./order-tool.mjs
    effect: write

agents:
  support:
    instructions: You are a customer service agent for an online shop.
    tools: [query_order_by_id]
  pipeline:
    pipeline: [support, support, support, support, support]
  fan_out:
    max_tokens: 10000000
    graph:
      each: { agent: support, for_each: metadata.items, input: 'item == 0 ? metadata.first : input' }
  writes:
    graph:
      each: { tool: update_order, for_each: metadata.items, input: { order_id: string(item) } }
