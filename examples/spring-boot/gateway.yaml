# With no `models` section, the agent uses the model that the OPENAI_* variables name.
tools:
  shop:
    openapi: ${SHOP_URL:-http://127.0.0.1:8090}/v3/api-docs
    headers: { Authorization: 'Bearer ${SHOP_TOOL_TOKEN}' }
    operations: [getOrder, refundOrder]
    bind: { customerId: user_id } # from the caller; the model can neither see nor set it
    overrides:
      refundOrder:
        approval: args.amount > 500

agents:
  support:
    instructions: You help a shop's customers with their orders. Look an order up before you describe or refund it.
    tools: [shop]

auth:
  keys:
    - { name: shop, key: '${SHOP_GATEWAY_KEY}', roles: [invoke, approve], agents: [support] }

webhooks:
  - url: ${SHOP_URL:-http://127.0.0.1:8090}/gateway/webhooks
    secret: ${SHOP_WEBHOOK_SECRET}
    events: [approval.requested]
