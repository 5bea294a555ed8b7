package io.agentgateway.client;

/** Why a run failed or was cancelled. */
@Wire
public final class RunError {
  private int code;
  private String error;
  private String message;

  public int getCode() { return code; }
  public String getError() { return error; }
  public String getMessage() { return message; }
}
