# kubectl create secret generic agent-gateway --from-literal=GATEWAY_API_KEY=... --from-literal=REDIS_PASSWORD=... \
#   --from-literal=OPENAI_API_KEY=... --from-literal=OPENAI_BASE_URL=... --from-literal=OPENAI_MODEL=...
# REDIS_PASSWORD goes into a URL, so make it with: openssl rand -hex 32
# kubectl apply -k deploy/kubernetes
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [deployment.yaml, redis.yaml]
images:
  - { name: agent-gateway, newName: registry.example.com/agent-gateway, newTag: 0.2.0 }
configMapGenerator:
  - name: agent-gateway
    files: [gateway.yaml]
    # The gateway reloads a changed file by itself, so no pod has to restart.
    options: { disableNameSuffixHash: true }
