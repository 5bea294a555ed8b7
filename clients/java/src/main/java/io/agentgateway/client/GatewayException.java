package io.agentgateway.client;

import java.time.Duration;
import java.util.Arrays;

/** A call that failed, with the gateway's stable name for the error or one of the names below. */
public final class GatewayException extends RuntimeException {
  /** Something other than the gateway answered with an error status. */
  public static final String HTTP_ERROR = "http_error";
  /** No whole reply came. The run may exist: ask again with {@link #getIdempotencyKey}. */
  public static final String CONNECTION_FAILED = "connection_failed";
  /** The client stopped waiting. The run goes on. */
  public static final String DEADLINE_EXCEEDED = "deadline_exceeded";
  /** The thread was interrupted. The run goes on. */
  public static final String INTERRUPTED = "interrupted";
  /** The run waits for a person, is still in progress, or gave its fallback reply. */
  public static final String NO_STRUCTURED_OUTPUT = "no_structured_output";

  private static final long serialVersionUID = 1L;

  private final int code;
  private final String error;
  private final String traceId;
  private final Duration retryAfter;
  private final transient Run run;
  private String idempotencyKey;

  GatewayException(int code, String error, String message, String traceId, Duration retryAfter, Run run) {
    super(error + ": " + message + (traceId == null ? "" : " (trace " + traceId + ")"));
    this.code = code;
    this.error = error;
    this.traceId = traceId;
    this.retryAfter = retryAfter;
    this.run = run;
  }

  static GatewayException local(String error, String message, Run run, Throwable cause) {
    GatewayException local = new GatewayException(0, error, message, run == null ? null : run.getTraceId(), null, run);
    local.initCause(cause);
    return local;
  }

  /** The HTTP status, or 0 for an error that arose in the client. */
  public int getStatus() { return code / 100; }

  /** The status × 100 plus a serial, which is 0 when it is not known. */
  public int getCode() { return code; }

  public String getError() { return error; }
  public String getTraceId() { return traceId; }

  /** Null unless the reply said when to try again. */
  public Duration getRetryAfter() { return retryAfter; }

  /** The run with the tools that it called, or null when there is none or it is not known. */
  public Run getRun() { return run; }

  /** The key that the query was sent with. The same query with this key never repeats its work. */
  public String getIdempotencyKey() { return idempotencyKey; }

  /** Whether the same request, with the same key, may succeed later. */
  public boolean isRetryable() {
    int status = getStatus();
    if (status == 0) return Arrays.asList(CONNECTION_FAILED, DEADLINE_EXCEEDED, INTERRUPTED).contains(error);
    if (status == 429 || status == 503) return true;
    return HTTP_ERROR.equals(error) && (status == 408 || status == 502 || status == 504);
  }

  GatewayException sentWith(String idempotencyKey) {
    this.idempotencyKey = idempotencyKey;
    return this;
  }
}
