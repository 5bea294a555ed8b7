package io.agentgateway.client;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotEquals;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import feign.Util;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.function.Consumer;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Replies that a healthy gateway does not give, from a scripted server on loopback. */
@Timeout(60)
class RetryTest {
  private static final String COMPLETED = run("completed");
  private final ConcurrentLinkedQueue<Consumer<HttpExchange>> replies = new ConcurrentLinkedQueue<>();
  private final List<String> keys = new CopyOnWriteArrayList<>();
  private final Query query = Query.of("Hello");
  private HttpServer server;
  private String url;
  private AgentGateway gateway;

  @BeforeEach
  void start() throws IOException {
    server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
    server.createContext("/", exchange -> {
      keys.add(String.valueOf(exchange.getRequestHeaders().getFirst("Idempotency-Key")));
      Util.toByteArray(exchange.getRequestBody());
      (replies.size() > 1 ? replies.poll() : replies.peek()).accept(exchange);
    });
    server.start();
    url = "http://127.0.0.1:" + server.getAddress().getPort();
    gateway = AgentGateway.connect(url, "key");
  }

  @AfterEach
  void stop() {
    server.stop(0);
  }

  private static String run(String status) {
    return "{'code':0,'data':{'run_id':'r1','status':'" + status + "'}}";
  }

  private static String error(int code, String name) {
    return "{'code':" + code + ",'error':'" + name + "','message':'No.','trace_id':'t1','data':null}";
  }

  private void reply(int status, String body, String... header) {
    replies.add(exchange -> {
      try {
        byte[] bytes = body.replace('\'', '"').getBytes(UTF_8);
        if (header.length > 0) exchange.getResponseHeaders().add(header[0], header[1]);
        exchange.sendResponseHeaders(status, bytes.length);
        exchange.getResponseBody().write(bytes);
        exchange.close();
      } catch (IOException error) {
        throw new UncheckedIOException(error);
      }
    });
  }

  private GatewayException failure(AgentGateway client) {
    return assertThrows(GatewayException.class, () -> client.ask(query));
  }

  @Test
  void sendsOneKeyThroughEveryKindOfRetryAndANewOneForTheNextCall() {
    reply(502, "<html>Bad Gateway</html>");
    replies.add(HttpExchange::close);
    reply(202, run("running"));
    reply(200, "{'code':0,'data':{'run_");
    reply(429, error(42901, "session_busy"), "Retry-After", "0");
    reply(200, COMPLETED);

    assertTrue(gateway.ask(query).isCompleted());
    assertEquals(Collections.nCopies(6, keys.get(0)), keys);
    gateway.ask(query);
    assertNotEquals(keys.get(0), keys.get(6));
  }

  @ParameterizedTest
  @CsvSource({
    "40001,invalid_request", "40901,approval_pending", "42202,step_limit", "50001,internal_error",
    "50201,upstream_rejected", "50401,run_timeout", "41899,from_a_newer_gateway"
  })
  void doesNotRetryWhatIsFinal(int code, String name) {
    reply(code / 100, error(code, name));
    GatewayException error = failure(gateway);
    assertEquals(Arrays.asList(code, name, "t1"), Arrays.asList(error.getCode(), error.getError(), error.getTraceId()));
    assertFalse(error.isRetryable());
    assertEquals(1, keys.size());
  }

  @Test
  void namesAProxysErrorOnceItsRetriesAreSpent() {
    reply(502, "<html>Bad Gateway</html>");
    GatewayException error = failure(gateway.withRetries(1));
    assertEquals(502, error.getStatus());
    assertEquals(GatewayException.HTTP_ERROR, error.getError());
    assertEquals(Collections.nCopies(2, error.getIdempotencyKey()), keys);
  }

  @Test
  void aProxysTimeOutUsesNoRetry() {
    reply(504, "<html>Gateway Time-out</html>");
    reply(200, COMPLETED);
    assertTrue(gateway.withRetries(0).ask(query).isCompleted());
  }

  @Test
  void handsALongRetryAfterToTheCaller() {
    reply(503, error(50301, "upstream_unavailable"), "Retry-After", "30");
    GatewayException error = failure(gateway);
    assertEquals(Duration.ofSeconds(30), error.getRetryAfter());
    assertTrue(error.isRetryable());
    assertEquals(1, keys.size());
  }

  @Test
  void stopsWaitingAtTheDeadlineWithTheRunAndItsKey() {
    reply(202, run("running"));
    GatewayException error = failure(gateway.withDeadline(Duration.ZERO));
    assertEquals(GatewayException.DEADLINE_EXCEEDED, error.getError());
    assertEquals("r1", error.getRun().getRunId());
    assertEquals(keys.get(0), error.getIdempotencyKey());
  }

  @Test
  void stopsWhenInterruptedAndKeepsTheFlag() {
    reply(503, error(50302, "store_unavailable"));
    Thread.currentThread().interrupt();
    GatewayException error = failure(gateway);
    assertTrue(Thread.interrupted());
    assertEquals(GatewayException.INTERRUPTED, error.getError());
  }

  @Test
  void followsNoRedirect() {
    reply(302, "Moved", "Location", url + "/login");
    assertEquals(302, assertThrows(GatewayException.class, gateway::listAgents).getStatus());
    assertEquals(1, keys.size());
  }

  @Test
  void doesNotTakeALoginPageForAnAnswer() {
    reply(200, "<html>Sign in</html>");
    assertTrue(failure(gateway.withRetries(0)).getMessage().contains("not the gateway's envelope"));
  }

  @Test
  void readsANewerGatewaysReplyAndKeepsNumbersExact() {
    reply(200, "{'code':0,'new':1,'data':{'run_id':'r1','status':'paused','new':{},"
        + "'metadata':{'id':9007199254740993,'huge':92233720368547758070,'price':0.12345678901234567891}}}");
    Run run = gateway.ask(query);
    assertEquals("paused", run.getStatus());
    assertEquals(9007199254740993L, run.getMetadata().get("id"));
    assertEquals(new BigInteger("92233720368547758070"), run.getMetadata().get("huge"));
    assertEquals(new BigDecimal("0.12345678901234567891"), run.getMetadata().get("price"));
  }

  @Test
  void refusesAMalformedKeyWithoutQuotingIt() {
    AgentGateway client = AgentGateway.connect(url, "top\nsecret");
    assertFalse(assertThrows(IllegalArgumentException.class, client::listAgents).getMessage().contains("secret"));
  }

  @Test
  void refusesAnEmptyUserWhichWouldReadTheWholeTenant() {
    assertThrows(IllegalArgumentException.class, () -> gateway.forUser(null));
    assertThrows(IllegalArgumentException.class, () -> gateway.forUser(""));
    assertThrows(IllegalArgumentException.class, () -> Filter.all().userId(null));
    assertThrows(IllegalArgumentException.class, () -> gateway.forUser("alice").ask(query.userId("bob")));
  }
}
