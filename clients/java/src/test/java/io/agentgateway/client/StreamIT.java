package io.agentgateway.client;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import feign.Feign;
import feign.Logger;
import feign.Request;
import feign.Response;
import java.io.FilterInputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.function.Supplier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.Timeout;

/** The model sends " a", and the rest only once the test opens its gate. */
@Timeout(90)
class StreamIT {
  private static final String ANSWER = " a\n\n你好 👋  data: b ";
  private final String tag = Live.newTag();
  private final Screen screen = new Screen();
  private final List<Request> requests = new ArrayList<>();

  private static class Screen implements StreamListener {
    String text = "";
    final List<String> events = new ArrayList<>();
    Runnable afterText = () -> {};

    @Override
    public void onText(String delta) {
      text += delta;
      afterText.run();
    }

    @Override
    public void onReset(String kept) {
      text = kept;
      events.add("reset");
    }

    @Override public void onStarted(String runId, String sessionId) { events.add("started"); }
    @Override public void onStageStarted(String stage, String agent) { events.add(agent); }
    @Override public void onStageFinished(String stage, String status) { events.add(status); }
    @Override public void onToolStarted(String name) { events.add(name); }
    @Override public void onToolFinished(String name, String status) { events.add(status); }
  }

  private Query say(String words) {
    return Query.of(words + " " + tag).sessionId(tag);
  }

  /** The first connection ends without a word as soon as the condition holds. */
  private AgentGateway cutWhen(Supplier<Boolean> condition) {
    return Live.through(Feign.builder().client((request, options) -> {
      requests.add(request);
      Response response = Live.HTTP.execute(request, options);
      if (requests.size() > 1) {
        Live.openGate(tag);
        return response;
      }
      InputStream cut = new FilterInputStream(response.body().asInputStream()) {
        @Override
        public int read(byte[] bytes, int offset, int length) throws IOException {
          return condition.get() ? -1 : super.read(bytes, offset, 1);
        }

        @Override
        public int available() { return 0; }
      };
      return response.toBuilder().body(cut, null).build();
    }));
  }

  @Test
  void arrivesTokenByTokenUnderFullLoggingWhichShowsNoKey() {
    StringBuilder log = new StringBuilder();
    Logger logger = new Logger() {
      @Override
      protected void log(String configKey, String format, Object... values) {
        log.append(String.format(format, values));
      }
    };
    screen.afterText = () -> Live.openGate(tag);

    Run run = Live.through(Feign.builder().logger(logger).logLevel(Logger.Level.FULL)).stream(say("stream"), screen);

    assertEquals(ANSWER, screen.text);
    assertEquals(ANSWER, run.getContent());
    assertEquals(Arrays.asList("started"), screen.events);
    assertTrue(log.toString().contains("/agent/stream"));
    assertFalse(log.toString().contains(Live.KEY));
  }

  @Test
  void reattachesAfterTheLastStoredStep() {
    cutWhen(() -> screen.text.endsWith(" a")).forUser("张三/1").stream(say("stream 20"), screen);

    assertEquals("One moment." + ANSWER, screen.text);
    assertEquals(Arrays.asList("started", "refund", "ok", "reset"), screen.events);
    assertTrue(requests.get(1).headers().containsKey("Last-Event-ID"));
    assertEquals(2, Live.modelCalls(tag));
  }

  @Test
  void findsItsRunByKeyWhenCutBeforeAnyEvent() {
    cutWhen(() -> true).stream(say("stream"), screen);

    assertEquals(ANSWER, screen.text);
    assertEquals(requests.get(0).headers().get("Idempotency-Key"), requests.get(1).headers().get("Idempotency-Key"));
    assertEquals(1, Live.modelCalls(tag));
  }

  @Test
  void continuesAFailedRunWithoutRepeatingAnything() {
    Live.through(Feign.builder()).stream(say("flaky 20"), screen);

    assertEquals("One moment.Done.", screen.text);
    assertEquals(Arrays.asList("started", "refund", "ok", "reset"), screen.events);
    assertEquals(1, Live.refunds(tag).split("\n").length);
  }

  @Test
  void takesBackTheTextOfAModelCallThatBrokeOff() {
    screen.afterText = () -> Live.openGate(tag);
    Live.through(Feign.builder()).stream(say("broken").agent("persistent"), screen);

    assertEquals("Done.", screen.text);
    assertEquals(Arrays.asList("started", "reset"), screen.events);
  }

  @Test
  void replaysALongAnswerOfABackgroundRun() {
    AgentGateway gateway = Live.through(Feign.builder());
    Run run = gateway.follow(gateway.submit(say("long")).getRunId(), screen);

    assertEquals(String.join("", Collections.nCopies(50_000, "好👋")), screen.text);
    assertEquals(screen.text, run.getContent());
  }

  @Test
  void tellsAWorkflowsStagesApart() {
    Run run = Live.through(Feign.builder()).stream(say("hi").agent("both"), screen);

    assertEquals(Arrays.asList("started", "orders", "completed", "persistent", "completed"), screen.events);
    assertEquals("你好 👋", run.getSteps().get(0).getContent());
  }

  @Test
  void aRefusalKeepsItsStatus() {
    AgentGateway gateway = Live.through(Feign.builder());
    assertEquals(
        40402, assertThrows(GatewayException.class, () -> gateway.stream(say("hi").agent("nobody"), screen)).getCode());
  }

  @Test
  void doesNotRetryWhatTheListenerThrows() {
    GatewayException own = GatewayException.local(GatewayException.CONNECTION_FAILED, "Of another call.", null, null);
    screen.afterText = () -> {
      throw own;
    };
    assertEquals(own, assertThrows(GatewayException.class, () -> cutWhen(() -> false).stream(say("hi"), screen)));
    assertEquals(1, requests.size());
  }
}
