package io.agentgateway.client;

import java.time.Duration;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Calls the gateway, and tries again where that is safe. Immutable and thread-safe. A call that fails throws a {@link
 * GatewayException}.
 */
public final class AgentGateway {
  private final GatewayApi api;
  private final String userId;
  private final Duration deadline;
  private final int retries;

  public AgentGateway(GatewayApi api) {
    this(api, null, Duration.ofMinutes(5), 5);
  }

  private AgentGateway(GatewayApi api, String userId, Duration deadline, int retries) {
    this.api = api;
    this.userId = userId;
    this.deadline = deadline;
    this.retries = retries;
  }

  public static AgentGateway connect(String url, String apiKey) {
    return new AgentGateway(new GatewayFeign().apiKey(apiKey).connect(url));
  }

  /** A copy that asks and decides as this user, and sees only that user's runs and sessions. */
  public AgentGateway forUser(String userId) {
    return new AgentGateway(api, Ids.required(userId, "userId"), deadline, retries);
  }

  /** A copy that starts no further attempt once a call has taken this long. */
  public AgentGateway withDeadline(Duration deadline) {
    return new AgentGateway(api, userId, deadline, retries);
  }

  /** A copy that tries again this many times in a row. Read time-outs do not count. */
  public AgentGateway withRetries(int retries) {
    return new AgentGateway(api, userId, deadline, retries);
  }

  /** Returns when the run has completed or waits for a person. */
  public Run ask(Query query) {
    Query own = owned(query);
    String key = query.keyOrNew();
    if (query.limitsWait()) return call(key).send(() -> api.query(own, key));
    return call(key).await(seconds -> api.query(own.waitSeconds(seconds), key));
  }

  /** The answer as an instance of the class, from which the output schema is made. */
  public <T> T ask(Query query, Class<T> type) {
    String key = query.keyOrNew();
    Run run = ask(query.outputSchema(type).idempotencyKey(key));
    if (run.getStructured() != null) return run.getStructured(type);
    String message = run.isCompleted() ? "The agent gave its fallback reply." : "The run is " + run.getStatus() + ".";
    throw GatewayException.local(GatewayException.NO_STRUCTURED_OUTPUT, message, run, null).sentWith(key);
  }

  /** Starts a run in the background. */
  public Run submit(Query query) {
    Query own = owned(query);
    String key = query.keyOrNew();
    return call(key).send(() -> api.submit(own, key));
  }

  /** Like {@link #ask(Query)}, while the listener hears the answer on this thread as it comes. */
  public Run stream(Query query, StreamListener listener) {
    Query own = owned(query);
    String key = query.keyOrNew();
    return new StreamReader(api, own.userId(), call(key), listener).start(events -> api.stream(own, key, events));
  }

  /** Replays a run's steps to the listener, and returns when it has completed or waits for a person. */
  public Run follow(String runId, StreamListener listener) {
    return new StreamReader(api, userId, call(null), listener).follow(Ids.required(runId, "runId"));
  }

  /** Returns when the continued run has completed or waits again. {@link #forUser} names the decider. */
  public Run decide(String approvalId, Decision decision) {
    Ids.required(approvalId, "approvalId");
    if (decision.limitsWait()) return call(null).send(() -> api.decide(approvalId, decision, userId));
    return call(null).await(seconds -> api.decide(approvalId, decision.waitSeconds(seconds), userId));
  }

  /** The run, whatever its status. */
  public Run getRun(String runId) {
    return call(null).send(() -> api.getRun(Ids.required(runId, "runId"), userId));
  }

  /** The bytes of an attachment of that run, or of one of its messages. */
  public byte[] download(String runId, String attachmentId) {
    Ids.required(attachmentId, "attachmentId");
    return call(null).send(() -> api.getAttachment(Ids.required(runId, "runId"), attachmentId, userId));
  }

  /** Waits for a write in flight. */
  public Run cancelRun(String runId) {
    return call(null).send(() -> api.cancelRun(Ids.required(runId, "runId"), userId));
  }

  public Page<Run> listRuns(Filter filter) {
    return call(null).send(() -> api.listRuns(owned(filter)));
  }

  public Approval getApproval(String approvalId) {
    return call(null).send(() -> api.getApproval(Ids.required(approvalId, "approvalId")));
  }

  public Page<Approval> listApprovals(Filter filter) {
    return call(null).send(() -> api.listApprovals(owned(filter)));
  }

  public Page<Message> listMessages(String sessionId, Filter filter) {
    return call(null).send(() -> api.listMessages(Ids.required(sessionId, "sessionId"), owned(filter)));
  }

  public SessionState getSessionState(String sessionId) {
    return call(null).send(() -> api.getSessionState(Ids.required(sessionId, "sessionId"), userId));
  }

  /** Cancels the session's runs, and removes everything of it. */
  public void deleteSession(String sessionId) {
    AtomicInteger attempts = new AtomicInteger();
    try {
      call(null).send(() -> {
        attempts.incrementAndGet();
        api.deleteSession(Ids.required(sessionId, "sessionId"), userId);
        return null;
      });
    } catch (GatewayException error) {
      // An earlier attempt, whose reply was lost, has done the work.
      if (attempts.get() == 1 || !"session_not_found".equals(error.getError())) throw error;
    }
  }

  /** What agents remember of the user, the latest first. */
  public List<Memory> listMemories(String userId) {
    return call(null).send(() -> api.listMemories(owned(userId))).getItems();
  }

  /** Removes the user's memories, and all their sessions with their runs, approvals and media. It can be repeated. */
  public Erasure eraseUser(String userId) {
    return call(null).send(() -> api.eraseUser(owned(userId)));
  }

  public List<KnowledgeBase> listKnowledgeBases() {
    return call(null).send(api::listKnowledgeBases).getItems();
  }

  /** The knowledge base of that name, to search it and to manage its documents. */
  public Knowledge knowledge(String name) {
    return new Knowledge(api, Ids.required(name, "name"), userId, () -> call(null));
  }

  public Page<AuditEvent> listAuditEvents(Filter filter) {
    return call(null).send(() -> api.listAuditEvents(owned(filter)));
  }

  public List<Agent> listAgents() {
    return call(null).send(api::listAgents).getItems();
  }

  private Call call(String key) {
    return new Call(deadline, retries, key);
  }

  private Query owned(Query query) {
    if (userId == null) return query;
    if (query.userId() == null || query.userId().equals(userId)) return query.userId(userId);
    throw new IllegalArgumentException("The query and forUser name different users.");
  }

  private String owned(String named) {
    if (userId == null || userId.equals(named)) return Ids.required(named, "userId");
    throw new IllegalArgumentException("The call and forUser name different users.");
  }

  private Filter owned(Filter filter) {
    return userId == null ? filter : filter.userId(userId);
  }
}
