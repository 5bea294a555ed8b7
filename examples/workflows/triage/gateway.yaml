# Classifies a ticket, checks the order that it names, and hands it to the right agent.
models:
  main:
    base_url: ${OPENAI_BASE_URL}
    api_key: ${OPENAI_API_KEY:-}
    model: ${OPENAI_MODEL}

tools:
  find_order:
    description: Look up an order.
    parameters: { type: object, properties: { order_id: { type: string } }, required: [order_id] }
    module: ./find-order.mjs # in your own service: http
    effect: read

agents:
  triage:
    description: Sorts a support ticket and answers it.
    graph:
      classify: { agent: classifier }
      check:
        tool: find_order
        needs: classify
        when: steps.classify.structured.order_id != ''
        input: { order_id: steps.classify.structured.order_id }
        on_error: continue
      billing:
        agent: billing
        needs: [classify, check]
        when: steps.classify.structured.category == 'billing' && steps.classify.structured.confidence >= 0.7
      technical:
        agent: technical
        needs: [classify, check]
        when: steps.classify.structured.category == 'technical' && steps.classify.structured.confidence >= 0.7
      front_desk:
        agent: front_desk
        needs: [classify, billing, technical]
        when: steps.billing.status == 'skipped' && steps.technical.status == 'skipped'

  classifier:
    internal: true
    instructions: Classify the support ticket. Give the order id that it names, or empty text.
    output_schema:
      type: object
      properties:
        category: { enum: [billing, technical, other] }
        confidence: { type: number, minimum: 0, maximum: 1 }
        order_id: { type: string }
      required: [category, confidence, order_id]
  billing:
    internal: true
    instructions: Answer the billing ticket from the order's record. Promise no refund.
  technical:
    internal: true
    instructions: Answer the technical ticket with steps that the customer can follow.
  front_desk:
    internal: true
    instructions: Thank the customer, and ask for what is needed to understand the ticket.
