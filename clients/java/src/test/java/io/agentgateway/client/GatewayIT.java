package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertNull;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import feign.Feign;
import feign.Request;
import feign.Response;
import java.io.IOException;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.ZoneId;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicInteger;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

@Timeout(90)
class GatewayIT {
  private final AgentGateway gateway = AgentGateway.connect(Live.URL, Live.KEY);
  private final String tag = Live.newTag();

  enum Category { DAMAGED, LATE }

  static class Verdict {
    public Category category;
    public long orderId;
    public BigDecimal amount;
    public LocalDate due;
    public int priority;
    @SchemasTest.Nullable public String note;
  }

  private Query say(String words) {
    return Query.of(words + " " + tag).sessionId(tag);
  }

  private String refundOf(int amount) {
    return "{\"order_id\":9007199254740993,\"amount\":" + amount + ",\"session\":\"" + tag + "\"}";
  }

  @Test
  void sendsAnAttachmentAndDownloadsIt() {
    byte[] terms = "条款: none.".getBytes(UTF_8);
    Run run = gateway.ask(Query.of(null).sessionId(tag).attachments(Attachment.of(terms, "合同.txt")));
    Attachment sent = gateway.listMessages(tag, Filter.all()).getItems().get(0).getAttachments().get(0);
    assertEquals("合同.txt", sent.getName());
    assertArrayEquals(terms, gateway.download(run.getRunId(), sent.getId()));
  }

  @Test
  void answersWithTheCallersTraceAndExactMetadata() {
    String traceId = tag.replace("-", "");
    GatewayFeign feign =
        new GatewayFeign().apiKey(Live.KEY + "\n").traceparent(() -> "00-" + traceId + "-00f067aa0ba902b7-01");
    Map<String, Object> metadata = new HashMap<>();
    metadata.put("order", Long.MAX_VALUE);
    metadata.put("price", new BigDecimal("19.99"));

    Query query = say("hi").metadata(metadata).timeZone(ZoneId.of("Asia/Shanghai"));
    Run run = new AgentGateway(feign.connect(Live.URL)).ask(query);

    assertEquals("你好 👋", run.getContent());
    assertEquals(metadata, run.getMetadata());
    assertEquals(10, run.getUsage().getInputTokens());
    assertFalse(run.getFinishedAt().isBefore(run.getCreatedAt()));
    assertEquals(run.getRunId(), gateway.listRuns(Filter.all().traceId(traceId)).getItems().get(0).getRunId());
    assertTrue(gateway.listAgents().get(0).isDefault());
  }

  @Test
  void refundsOnceWhenTheReplyIsLost() {
    AtomicInteger attempts = new AtomicInteger();
    Run run = Live.through(losingFirstReply(attempts)).ask(say("refund 20"));
    assertEquals(2, attempts.get());
    assertEquals("ok", run.getToolCalls().get(0).getStatus());
    assertEquals(refundOf(20), Live.refunds(tag));
  }

  @Test
  void deletesASessionWhenTheReplyIsLost() {
    gateway.ask(say("hi"));
    Live.through(losingFirstReply(new AtomicInteger())).deleteSession(tag);
    assertEquals(
        "session_not_found", assertThrows(GatewayException.class, () -> gateway.deleteSession(tag)).getError());
  }

  private static Feign.Builder losingFirstReply(AtomicInteger attempts) {
    return Feign.builder().client((request, options) -> {
      Response response = Live.HTTP.execute(request, options);
      if (attempts.incrementAndGet() > 1) return response;
      response.close();
      throw new IOException("Connection reset");
    });
  }

  @Test
  void aLongRunSurvivesReadTimeOuts() {
    AtomicInteger attempts = new AtomicInteger();
    Request.Options impatient = new Request.Options(5, TimeUnit.SECONDS, 300, TimeUnit.MILLISECONDS, false);
    Feign.Builder builder = Feign.builder().options(impatient).client((request, options) -> {
      if (attempts.incrementAndGet() == 4) Live.openGate(tag);
      return Live.HTTP.execute(request, options);
    });
    assertTrue(Live.through(builder).withRetries(0).ask(say("slow")).isCompleted());
    assertEquals(1, Live.modelCalls(tag));
  }

  @Test
  void continuesARunThatFailedAfterItsRefund() {
    GatewayException error = assertThrows(GatewayException.class, () -> gateway.withRetries(0).ask(say("flaky 20")));
    assertEquals(50301, error.getCode());
    assertNotNull(error.getRetryAfter());
    assertEquals("refund", error.getRun().getToolCalls().get(0).getName());

    Run run = gateway.ask(say("flaky 20").idempotencyKey(error.getIdempotencyKey()));
    assertTrue(run.isCompleted());
    assertEquals(error.getRun().getRunId(), run.getRunId());
    assertEquals(refundOf(20), Live.refunds(tag));
  }

  @Test
  void keepsCallersKeysApartInAnyScript() {
    Run first = gateway.ask(say("hi").idempotencyKey(tag + "工单一"));
    assertEquals(first.getRunId(), gateway.ask(say("hi").idempotencyKey(tag + "工单一")).getRunId());
    assertNotEquals(first.getRunId(), gateway.ask(say("hi").idempotencyKey(tag + "工单二")).getRunId());
    Query other = say("bye").idempotencyKey(tag + "工单一");
    assertEquals(42201, assertThrows(GatewayException.class, () -> gateway.ask(other)).getCode());
  }

  @Test
  void namesAWrongKeyAlthoughTheBodyIsLost() {
    AgentGateway stranger = AgentGateway.connect(Live.URL, "wrong");
    GatewayException error = assertThrows(GatewayException.class, () -> stranger.ask(say("hi")));
    assertEquals("unauthorized", error.getError());
    assertEquals(40101, error.getCode());
    assertEquals(32, error.getTraceId().length());
  }

  @ParameterizedTest
  @ValueSource(
      strings = {"a/b c", "订单/张三 👋", "a%20b", "a%2Fb", "50%", "a+b&c=d?e#f;g", "{id}", "..", "a,", "*"})
  void keepsIdsAsText(String id) {
    AgentGateway user = gateway.forUser(id);
    Run waiting = user.ask(Query.of("refund 900 " + tag).sessionId(id));
    assertEquals(Arrays.asList(id, id), Arrays.asList(waiting.getSessionId(), waiting.getUserId()));
    assertEquals(id, user.getRun(waiting.getRunId()).getUserId());
    assertEquals(1, user.listRuns(Filter.all().sessionId(id)).getItems().size());
    assertEquals("user", user.listMessages(id, Filter.all()).getItems().get(0).getRole());
    assertEquals(id, user.getSessionState(id).getSessionId());
    AgentGateway other = gateway.forUser("other");
    assertEquals(404, assertThrows(GatewayException.class, () -> other.getRun(waiting.getRunId())).getStatus());

    String approvalId = waiting.getPending().get(0).getId();
    user.decide(approvalId, Decision.deny());
    assertEquals(id, gateway.getApproval(approvalId).getDecidedBy());
    user.deleteSession(id);
    assertThrows(GatewayException.class, () -> user.getRun(waiting.getRunId()));
  }

  @Test
  void approvesOnce() {
    Run waiting = gateway.ask(say("refund 900"));
    assertTrue(waiting.isWaiting());
    Approval approval = gateway.listApprovals(Filter.all().sessionId(tag)).getItems().get(0);
    assertEquals(9007199254740993L, approval.getArguments().get("order_id"));
    GatewayException blocked = assertThrows(GatewayException.class, () -> gateway.ask(say("hi")));
    assertEquals(approval.getId(), blocked.getRun().getPending().get(0).getId());

    AgentGateway manager = Live.through(losingFirstReply(new AtomicInteger())).forUser("manager");
    assertTrue(manager.decide(approval.getId(), Decision.approve().reason("Checked")).isCompleted());
    assertEquals(refundOf(900), Live.refunds(tag));
    assertEquals(
        40902, assertThrows(GatewayException.class, () -> manager.decide(approval.getId(), Decision.deny())).getCode());
    Filter decisions = Filter.all().sessionId(tag).where("type", "approval.resolved");
    assertEquals("manager", gateway.listAuditEvents(decisions).getItems().get(0).getActorId());
  }

  @Test
  void submitsCancelsAndPages() {
    Run submitted = gateway.submit(say("slow"));
    assertTrue(submitted.isInProgress());
    assertEquals("cancelled", gateway.cancelRun(submitted.getRunId()).getStatus());
    gateway.ask(say("hi"));

    Filter filter = Filter.all().sessionId(tag).limit(1);
    String cursor = gateway.listRuns(filter).getNextCursor();
    assertEquals(submitted.getRunId(), gateway.listRuns(filter.cursor(cursor)).getItems().get(0).getRunId());
  }

  @Test
  void bindsStructuredOutputToAClass() {
    Verdict verdict = gateway.ask(say("judge"), Verdict.class);
    assertEquals(Category.DAMAGED, verdict.category);
    assertEquals(9007199254740993L, verdict.orderId);
    assertEquals(new BigDecimal("19.99"), verdict.amount);
    assertEquals(LocalDate.of(2030, 1, 31), verdict.due);
    assertNull(verdict.note);
  }

  @Test
  void saysWhyThereIsNoStructuredOutput() {
    assertEquals(
        "invalid_output", assertThrows(GatewayException.class, () -> gateway.ask(say("hi"), Verdict.class)).getError());
    Query refund = Query.of("refund 900 " + tag);
    GatewayException error = assertThrows(GatewayException.class, () -> gateway.ask(refund, Verdict.class));
    assertEquals(GatewayException.NO_STRUCTURED_OUTPUT, error.getError());
    assertTrue(error.getRun().isWaiting());
  }
}
