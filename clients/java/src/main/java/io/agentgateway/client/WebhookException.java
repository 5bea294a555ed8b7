package io.agentgateway.client;

/** A webhook that must not be trusted. Answer it with a 401. */
public final class WebhookException extends RuntimeException {
  private static final long serialVersionUID = 1L;

  WebhookException(String message) {
    super(message);
  }
}
