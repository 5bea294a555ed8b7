# An order assistant made of an existing REST service and this file. `npm run demo` sets ORDER_SERVICE_URL.
# With no `models` section, the agent uses the model that the OPENAI_* variables name.
tools:
  query_order_by_id:
    description: Look up an order, with its status, its items and what has been refunded.
    parameters:
      type: object
      properties: { order_id: { type: string } }
      required: [order_id]
    http:
      method: GET
      url: ${ORDER_SERVICE_URL}/orders/{order_id}

  refund_order:
    description: Refund an amount of an order, in dollars.
    parameters:
      type: object
      properties: { order_id: { type: string }, amount: { type: number } }
      required: [order_id, amount]
    http:
      method: POST
      url: ${ORDER_SERVICE_URL}/refunds
    effect: write # never repeated blindly
    approval: args.amount > 500 # larger refunds wait for a person

agents:
  orders:
    instructions: >-
      You help an online shop's customers with their orders. Look an order up before you describe or refund it.
      When a customer asks for a refund of a damaged item, refund that item's price at once. Answer in a sentence or two.
    tools: [query_order_by_id, refund_order]
