# Two agents argue until one gives in, neither has anything new, or three rounds are over. A judge decides.
models:
  main:
    base_url: ${OPENAI_BASE_URL}
    api_key: ${OPENAI_API_KEY:-}
    model: ${OPENAI_MODEL}

agents:
  panel:
    description: Debates a proposal and gives a verdict.
    debate:
      agents: [advocate, critic]
      max_rounds: 3
      judge: judge

  advocate:
    internal: true
    instructions: Argue for the proposal in three sentences. Answer the critic's latest point.
  critic:
    internal: true
    instructions: Argue against the proposal in three sentences. Concede when you are convinced.
  judge:
    internal: true
    instructions: Weigh the arguments, and say which side has the better case and why.
