groups:
  - name: agent-gateway
    rules:
      - alert: GatewayDown
        expr: absent(agent_gateway_store_up)
        for: 2m
        labels: { severity: page }
        annotations: { summary: No replica can be scraped. }

      - alert: StoreUnreachable
        expr: agent_gateway_store_up == 0
        for: 1m
        labels: { severity: page }
        annotations: { summary: '{{ $labels.instance }} cannot reach its store, and answers 503.' }

      - alert: WriteOfUnknownOutcome
        # A replica that recovers a run as it starts has counted the write before its first scrape.
        expr: >-
          sum(
            increase(agent_gateway_unknown_writes_total[15m]) > 0
            or agent_gateway_unknown_writes_total and on (job, instance) time() - process_start_time_seconds < 15 * 60
          ) > 0
        labels: { severity: page }
        annotations:
          summary: A write may or may not have taken effect. Search the logs for unknown_writes, and ask its backend.

      - alert: RunsFailing
        expr: >-
          sum by (agent) (rate(agent_gateway_run_duration_seconds_count{status=~"failed|degraded"}[5m]))
          / sum by (agent) (rate(agent_gateway_run_duration_seconds_count[5m])) > 0.05
        for: 5m
        labels: { severity: page }
        annotations: { summary: '{{ $value | humanizePercentage }} of the runs of {{ $labels.agent }} fail.' }

      - alert: BreakerOpen
        expr: max by (kind, name) (agent_gateway_breaker_open) == 1
        for: 2m
        labels: { severity: ticket }
        annotations: { summary: 'The {{ $labels.kind }} {{ $labels.name }} keeps failing.' }

      - alert: ModelQueueing
        expr: sum by (model) (agent_gateway_model_calls_waiting) > 0
        for: 5m
        labels: { severity: ticket }
        annotations: { summary: 'Calls wait for {{ $labels.model }}. Raise its max_concurrency, or add replicas.' }

      - alert: ApprovalsWaiting
        expr: max(agent_gateway_approvals_pending) > 0
        for: 4h
        labels: { severity: ticket }
        annotations: { summary: The approval inbox has not been empty for four hours. }

      - alert: TelemetryDropped
        expr: sum by (destination) (increase(agent_gateway_telemetry_dropped_total[15m])) > 0
        labels: { severity: ticket }
        annotations: { summary: 'Records for {{ $labels.destination }} are being lost.' }
