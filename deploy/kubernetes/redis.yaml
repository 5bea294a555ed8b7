# One Redis on a volume. While it restarts, the gateway answers 503. For failover, see docs/stores.md.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: agent-gateway-redis }
spec:
  serviceName: agent-gateway-redis
  replicas: 1
  selector: { matchLabels: { app: agent-gateway-redis } }
  template:
    metadata: { labels: { app: agent-gateway-redis } }
    spec:
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 999, fsGroup: 1000, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: redis
          image: redis:8-alpine
          # A write is on disk before it is acknowledged, and nothing is evicted: a forgotten step could run twice.
          args:
            - redis-server
            - --requirepass
            - $(REDISCLI_AUTH)
            - --appendonly
            - 'yes'
            - --appendfsync
            - always
            - --maxmemory
            - 1gb
            - --maxmemory-policy
            - noeviction
          env:
            - { name: REDISCLI_AUTH, valueFrom: { secretKeyRef: { name: agent-gateway, key: REDIS_PASSWORD } } }
          ports: [{ name: redis, containerPort: 6379 }]
          readinessProbe: { exec: { command: [sh, -c, redis-cli ping | grep -q PONG] }, periodSeconds: 5 }
          resources:
            requests: { cpu: 250m, memory: 1Gi }
            limits: { memory: 2Gi }
          securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: [ALL] } }
          volumeMounts: [{ name: data, mountPath: /data }]
  volumeClaimTemplates:
    - metadata: { name: data }
      spec: { accessModes: [ReadWriteOnce], resources: { requests: { storage: 10Gi } } }
---
apiVersion: v1
kind: Service
metadata: { name: agent-gateway-redis }
spec:
  selector: { app: agent-gateway-redis }
  ports: [{ name: redis, port: 6379, targetPort: redis }]
