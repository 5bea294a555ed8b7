# A planner splits a question into angles, an analyst takes each in parallel, and an editor gathers their notes.
models:
  main:
    base_url: ${OPENAI_BASE_URL}
    api_key: ${OPENAI_API_KEY:-}
    model: ${OPENAI_MODEL}

agents:
  research:
    description: Looks at a business question from several angles.
    max_tokens: 200000
    graph:
      plan: { agent: planner }
      analyses:
        agent: analyst
        needs: plan
        for_each: steps.plan.structured.angles
        concurrency: 4
        on_error: continue
      objections: { agent: sceptic }
      report: { agent: editor, needs: [analyses, objections] }

  planner:
    internal: true
    instructions: Name the angles from which the question should be analysed.
    output_schema:
      type: object
      properties:
        angles: { type: array, items: { type: string }, minItems: 2, maxItems: 6 }
      required: [angles]
  analyst:
    internal: true
    instructions: Analyse the question from the angle that is your part, in five sentences at most.
  sceptic:
    internal: true
    instructions: List what the question takes for granted.
  editor:
    internal: true
    instructions: Write one recommendation from the analyses and objections. Say so if an analysis is missing.
