models:
  main: { base_url: '${OPENAI_BASE_URL}', api_key: '${OPENAI_API_KEY:-}', model: '${OPENAI_MODEL}' }

agents:
  assistant: { instructions: You are a helpful assistant. }
