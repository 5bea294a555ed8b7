apiVersion: apps/v1
kind: Deployment
metadata: { name: agent-gateway }
spec:
  replicas: 2
  selector: { matchLabels: { app: agent-gateway } }
  strategy: { rollingUpdate: { maxUnavailable: 0, maxSurge: 1 } }
  template:
    metadata: { labels: { app: agent-gateway } }
    spec:
      automountServiceAccountToken: false
      # Or a Service named "redis" would put REDIS_PORT=tcp://... into the environment.
      enableServiceLinks: false
      # 5 s of preStop, 25 s for runs, 30 s for a write in flight, and 5 s for the last spans and logs.
      terminationGracePeriodSeconds: 65
      securityContext: { runAsNonRoot: true, seccompProfile: { type: RuntimeDefault } }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: { matchLabels: { app: agent-gateway } }
      containers:
        - name: gateway
          image: agent-gateway
          ports: [{ name: http, containerPort: 8080 }]
          envFrom: [{ secretRef: { name: agent-gateway } }]
          env:
            - { name: GATEWAY_CONFIG, value: /config/gateway.yaml }
            - { name: REDIS_URL, value: 'redis://:$(REDIS_PASSWORD)@agent-gateway-redis:6379' }
            - { name: SHUTDOWN_TIMEOUT, value: 25s }
          startupProbe: { httpGet: { path: /health/live, port: http }, periodSeconds: 1, failureThreshold: 60 }
          livenessProbe: { httpGet: { path: /health/live, port: http }, timeoutSeconds: 5, failureThreshold: 6 }
          readinessProbe: { httpGet: { path: /health/ready, port: http }, periodSeconds: 5, timeoutSeconds: 3 }
          lifecycle:
            # Requests keep coming until every node has heard that the pod is leaving.
            preStop: { exec: { command: [sleep, '5'] } }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1536Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /config, readOnly: true }
            - { name: uploads, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: agent-gateway } }
        - { name: uploads, emptyDir: { sizeLimit: 2Gi } }
---
apiVersion: v1
kind: Service
metadata: { name: agent-gateway }
spec:
  selector: { app: agent-gateway }
  ports: [{ name: http, port: 8080, targetPort: http }]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: agent-gateway }
spec:
  maxUnavailable: 1
  selector: { matchLabels: { app: agent-gateway } }
