server:
  address: 127.0.0.1
  port: 8090

shop:
  tool-token: ${SHOP_TOOL_TOKEN}
  gateway-key: ${SHOP_GATEWAY_KEY}
  webhook-secret: ${SHOP_WEBHOOK_SECRET}

spring:
  mvc.problemdetails.enabled: true # the model reads why a call was refused
  cloud.openfeign.client.config.agent-gateway:
    url: ${GATEWAY_URL:http://127.0.0.1:8080}
    connect-timeout: 5000
    read-timeout: 45000
  rabbitmq: # for the profile of that name
    addresses: ${RABBITMQ_URL:amqp://127.0.0.1}
    publisher-confirm-type: simple

springdoc:
  paths-to-match: /orders/**, /refunds
