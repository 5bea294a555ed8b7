package io.agentgateway.client;

import com.fasterxml.jackson.databind.JsonNode;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;

/** Reads one run over as many connections as it takes, so that the listener hears each thing once. */
final class StreamReader {
  private final GatewayApi api;
  private final String userId;
  private final Call call;
  private final StreamListener listener;
  private final Text text;
  private final Text thinking;
  private final Set<List<String>> heard = new HashSet<>();
  private String runId;
  private String lastEventId;
  /** What the listener threw. It must not be mistaken for a failure of this call, and retried. */
  private RuntimeException thrown;

  StreamReader(GatewayApi api, String userId, Call call, StreamListener listener) {
    this.api = api;
    this.userId = userId;
    this.call = call;
    this.listener = listener;
    this.text = new Text(listener::onText, listener::onReset);
    this.thinking = new Text(listener::onThinking, listener::onThinkingReset);
  }

  Run follow(String runId) {
    return start(events -> api.follow(runId, userId, null, events));
  }

  /** {@code request} opens the stream from its beginning. */
  Run start(Consumer<EventSource> request) {
    Run run = call.send(() -> {
      try (EventSource events = new EventSource()) {
        if (lastEventId == null || runId == null) request.accept(events);
        else api.follow(runId, userId, lastEventId, events);
        return read(events);
      } catch (IOException cut) {
        throw call.connectionFailed(cut);
      }
    });
    if (thrown != null) throw thrown;
    return run;
  }

  private Run read(EventSource events) throws IOException {
    if (!tell(this::rewind)) return null;
    while (true) {
      EventSource.Event event = events.next();
      if (event == null) throw new IOException("The stream ended before the run did.");
      if (event.type.equals("run.finished")) return finish(event.data);
      if (!tell(() -> dispatch(event))) return null;
    }
  }

  private boolean tell(Runnable work) {
    try {
      work.run();
    } catch (RuntimeException error) {
      thrown = error;
    }
    return thrown == null;
  }

  private Run finish(JsonNode envelope) {
    if (!envelope.hasNonNull("error")) return Envelopes.runOf(envelope);
    // Only the query itself continues a failed run, and it replays from the beginning.
    lastEventId = null;
    throw Envelopes.errorOf(envelope, null);
  }

  /** Drops what the new connection will send again. */
  private void rewind() {
    text.reset(lastEventId == null);
    thinking.reset(lastEventId == null);
  }

  private void dispatch(EventSource.Event event) {
    Function<String, String> field = name -> event.data.path(name).asText();
    // A replay repeats the events of tools and stages.
    boolean first = heard.add(Arrays.asList(event.type, field.apply("stage"), field.apply("step")));
    switch (event.type) {
      case "run.started":
        if (!field.apply("run_id").equals(runId)) listener.onStarted(field.apply("run_id"), field.apply("session_id"));
        runId = field.apply("run_id");
        break;
      case "text.delta":
        text.append(field.apply("text"));
        break;
      case "thinking.delta":
        thinking.append(field.apply("text"));
        break;
      case "text.reset":
        text.reset(false);
        thinking.reset(false);
        break;
      case "tool.started":
        if (first) listener.onToolStarted(field.apply("name"));
        break;
      case "tool.finished":
        if (first) listener.onToolFinished(field.apply("name"), field.apply("status"));
        break;
      case "stage.started":
        if (first) listener.onStageStarted(field.apply("stage"), field.apply("agent"));
        break;
      case "stage.finished":
        if (first) listener.onStageFinished(field.apply("stage"), field.apply("status"));
        break;
      default:
        break;
    }
    if (first) call.progressed();
    if (event.id == null) return;
    lastEventId = event.id;
    text.keep();
    thinking.keep();
  }

  /** What the listener has been told, and how much of it belongs to stored steps. */
  private static final class Text {
    private final StringBuilder told = new StringBuilder();
    private final Consumer<String> onDelta;
    private final Consumer<String> onReset;
    private int kept;

    Text(Consumer<String> onDelta, Consumer<String> onReset) {
      this.onDelta = onDelta;
      this.onReset = onReset;
    }

    void append(String delta) {
      told.append(delta);
      onDelta.accept(delta);
    }

    void keep() {
      kept = told.length();
    }

    void reset(boolean all) {
      if (all) kept = 0;
      if (told.length() == kept) return;
      told.setLength(kept);
      onReset.accept(told.toString());
    }
  }
}
