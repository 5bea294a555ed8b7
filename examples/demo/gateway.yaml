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

knowledge:
  policies: { top_k: 2 } # searched by keywords, since it names no embedding model

agents:
  orders:
    description: Looks up and refunds orders. Name the order.
    instructions: >-
      You help an online shop's customers with their orders. Look an order up before you describe or refund it.
      When a customer asks for a refund of a damaged item, refund that item's price at once. Answer in a sentence or two.
    tools: [query_order_by_id, refund_order]

  support:
    description: Answers questions about the shop's policies, and passes those about an order on.
    instructions: You answer from the shop's policies. Leave questions about a particular order to the orders agent.
    knowledge: [policies]
    retrieval: prefetch
    tools: [orders]

  complaints:
    description: Sorts a complaint, gathers the facts and the policy side by side, and drafts a reply.
    graph:
      sort: { agent: sorter }
      facts: { agent: orders, needs: sort, input: steps.sort.structured.order_question }
      policy: { agent: support, needs: sort, input: steps.sort.structured.policy_question }
      reply: { agent: writer, needs: [facts, policy] }

  sorter:
    internal: true
    instructions: You sort complaints. Say what must be asked about the order, and what about the shop's policies.
    output_schema:
      properties: { order_question: { type: string }, policy_question: { type: string } }
      required: [order_question, policy_question]

  writer:
    internal: true
    instructions: You write a short, kind reply to a complaint, from the facts and the policy that you are given.
