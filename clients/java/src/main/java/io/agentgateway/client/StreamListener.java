package io.agentgateway.client;

/** Hears a run as it happens. What a method throws ends the call; the run goes on. */
public interface StreamListener {
  /** More of the answer, with its whitespace. */
  void onText(String delta);

  /** Text was taken back, because a model call or the connection broke off. Show {@code text} in place of it all. */
  void onReset(String text);

  default void onStarted(String runId, String sessionId) {}

  default void onThinking(String delta) {}

  default void onThinkingReset(String thinking) {}

  /** In a workflow, the text that follows is this stage's. */
  default void onStageStarted(String stage, String agent) {}

  default void onStageFinished(String stage, String status) {}

  default void onToolStarted(String name) {}

  default void onToolFinished(String name, String status) {}
}
