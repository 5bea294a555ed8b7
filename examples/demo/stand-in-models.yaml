# Joined to gateway.yaml when the demo has no real model. The prices are examples.
models:
  stand-in:
    base_url: ${STAND_IN_URL}
    model: scripted-stand-in
    price: { input: 2.5, output: 10 }
    retries: 0
    fallback: [spare]
  spare:
    base_url: ${STAND_IN_URL}
    model: scripted-spare
    price: { input: 0.5, output: 2 }
    retries: 0
