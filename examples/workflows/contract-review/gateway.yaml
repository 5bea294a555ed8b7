# Extracts a contract's clauses, assesses each, and returns a verdict and a risk level as JSON.
models:
  main:
    base_url: ${OPENAI_BASE_URL}
    api_key: ${OPENAI_API_KEY:-}
    model: ${OPENAI_MODEL}

agents:
  contract_review:
    description: Reviews a contract against the company's playbook.
    graph:
      extract: { agent: clause_reader }
      assess:
        { agent: assessor, needs: extract, for_each: steps.extract.structured.clauses, input: item, concurrency: 8 }
      decide: { agent: counsel, needs: assess }
    output_schema:
      type: object
      properties:
        verdict: { enum: [approve, negotiate, reject] }
        risk_level: { enum: [low, medium, high] }
        reasons: { type: array, items: { type: string } }
      required: [verdict, risk_level, reasons]
      additionalProperties: false

  clause_reader:
    internal: true
    instructions: Quote each clause of the contract word for word.
    output_schema:
      type: object
      properties: { clauses: { type: array, items: { type: string }, minItems: 1 } }
      required: [clauses]
  assessor:
    internal: true
    instructions:
      - Assess one clause of a contract against this playbook.
      - file: ./playbook.md
    output_schema:
      type: object
      properties: { risk: { enum: [low, medium, high] }, reason: { type: string } }
      required: [risk, reason]
  counsel:
    internal: true
    instructions: Decide on the contract from the assessments. Its risk level is that of its riskiest clause.
