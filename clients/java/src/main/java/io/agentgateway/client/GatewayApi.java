package io.agentgateway.client;

import feign.Headers;
import feign.Param;
import feign.QueryMap;
import feign.RequestLine;
import io.agentgateway.client.Ids.AsKey;
import io.agentgateway.client.Ids.InUrl;
import java.util.List;
import java.util.Map;

/**
 * The gateway's native routes. Each call is one request, and returns the envelope's data. Build it with {@link
 * GatewayFeign}, and call it through {@link AgentGateway}, which adds keys, retries and waiting. A null user is left
 * out.
 */
public interface GatewayApi {
  @RequestLine("POST /agent/query")
  @Headers("Idempotency-Key: {key}")
  Run query(Query query, @Param(value = "key", expander = AsKey.class) String idempotencyKey);

  @RequestLine("POST /agent/runs")
  @Headers("Idempotency-Key: {key}")
  Run submit(Query query, @Param(value = "key", expander = AsKey.class) String idempotencyKey);

  @RequestLine("POST /agent/stream")
  @Headers("Idempotency-Key: {key}")
  void stream(Query query, @Param(value = "key", expander = AsKey.class) String idempotencyKey, EventSource events);

  @RequestLine(value = "GET /runs/{id}/events?user_id={user}", decodeSlash = false)
  @Headers("Last-Event-ID: {last}")
  void follow(
      @Param(value = "id", expander = InUrl.class) String runId,
      @Param(value = "user", expander = InUrl.class) String userId,
      @Param("last") String lastEventId,
      EventSource events);

  @RequestLine(value = "GET /runs/{id}?user_id={user}", decodeSlash = false)
  Run getRun(
      @Param(value = "id", expander = InUrl.class) String runId,
      @Param(value = "user", expander = InUrl.class) String userId);

  @RequestLine(value = "GET /runs/{id}/attachments/{attachment}?user_id={user}", decodeSlash = false)
  byte[] getAttachment(
      @Param(value = "id", expander = InUrl.class) String runId,
      @Param(value = "attachment", expander = InUrl.class) String attachmentId,
      @Param(value = "user", expander = InUrl.class) String userId);

  @RequestLine(value = "POST /runs/{id}/cancel?user_id={user}", decodeSlash = false)
  Run cancelRun(
      @Param(value = "id", expander = InUrl.class) String runId,
      @Param(value = "user", expander = InUrl.class) String userId);

  @RequestLine(value = "GET /runs", decodeSlash = false)
  Page<Run> listRuns(@QueryMap Filter filter);

  @RequestLine(value = "GET /approvals", decodeSlash = false)
  Page<Approval> listApprovals(@QueryMap Filter filter);

  @RequestLine(value = "GET /approvals/{id}", decodeSlash = false)
  Approval getApproval(@Param(value = "id", expander = InUrl.class) String approvalId);

  @RequestLine(value = "POST /approvals/{id}?user_id={user}", decodeSlash = false)
  Run decide(
      @Param(value = "id", expander = InUrl.class) String approvalId,
      Decision decision,
      @Param(value = "user", expander = InUrl.class) String deciderId);

  @RequestLine(value = "GET /sessions/{id}/messages", decodeSlash = false)
  Page<Message> listMessages(@Param(value = "id", expander = InUrl.class) String sessionId, @QueryMap Filter filter);

  @RequestLine(value = "GET /sessions/{id}/state?user_id={user}", decodeSlash = false)
  SessionState getSessionState(
      @Param(value = "id", expander = InUrl.class) String sessionId,
      @Param(value = "user", expander = InUrl.class) String userId);

  @RequestLine(value = "DELETE /sessions/{id}?user_id={user}", decodeSlash = false)
  void deleteSession(
      @Param(value = "id", expander = InUrl.class) String sessionId,
      @Param(value = "user", expander = InUrl.class) String userId);

  @RequestLine(value = "GET /user-data/{user}/memories", decodeSlash = false)
  Page<Memory> listMemories(@Param(value = "user", expander = InUrl.class) String userId);

  @RequestLine(value = "DELETE /user-data/{user}", decodeSlash = false)
  Erasure eraseUser(@Param(value = "user", expander = InUrl.class) String userId);

  @RequestLine("GET /knowledge")
  Page<KnowledgeBase> listKnowledgeBases();

  @RequestLine(value = "POST /knowledge/{name}/search", decodeSlash = false)
  SearchResult search(@Param(value = "name", expander = InUrl.class) String knowledge, Search search);

  @RequestLine(value = "PUT /knowledge/{name}/documents/{id}?async=true", decodeSlash = false)
  StoredDocument submitDocument(
      @Param(value = "name", expander = InUrl.class) String knowledge,
      @Param(value = "id", expander = InUrl.class) String documentId,
      Document document);

  @RequestLine(value = "POST /knowledge/{name}/documents?async=true", decodeSlash = false)
  Page<StoredDocument> submitDocuments(
      @Param(value = "name", expander = InUrl.class) String knowledge, Map<String, List<Document>> documents);

  @RequestLine(value = "GET /knowledge/{name}/documents/{id}?limit=1", decodeSlash = false)
  StoredDocument getDocument(
      @Param(value = "name", expander = InUrl.class) String knowledge,
      @Param(value = "id", expander = InUrl.class) String documentId);

  @RequestLine(value = "GET /knowledge/{name}/documents", decodeSlash = false)
  Page<StoredDocument> listDocuments(
      @Param(value = "name", expander = InUrl.class) String knowledge, @QueryMap Filter filter);

  @RequestLine(value = "POST /knowledge/{name}/delete", decodeSlash = false)
  void deleteDocuments(@Param(value = "name", expander = InUrl.class) String knowledge, Map<String, ?> which);

  @RequestLine(value = "GET /audit", decodeSlash = false)
  Page<AuditEvent> listAuditEvents(@QueryMap Filter filter);

  @RequestLine("GET /agents")
  Page<Agent> listAgents();
}
