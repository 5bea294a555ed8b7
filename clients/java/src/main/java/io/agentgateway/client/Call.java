package io.agentgateway.client;

import feign.FeignException;
import java.time.Duration;
import java.util.Locale;
import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.TimeUnit;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.Supplier;

/** One logical call: its attempts, its pauses and its deadline. The only place that decides to try again. */
final class Call {
  /** Well below the read time-outs of this client and of most proxies. */
  private static final int POLL_SECONDS = 20;
  private static final long MIN_POLL_MILLIS = 500;
  private static final long FIRST_PAUSE_MILLIS = 250;
  /** A longer Retry-After is handed to the caller, so that an outage does not hold all its threads. */
  private static final long MAX_PAUSE_MILLIS = 10_000;

  private final long startedAt = System.nanoTime();
  private final Duration deadline;
  private final int retries;
  private final String key;
  private int failures;
  private Run latest;

  /** Only a call with a key can continue a run that failed. */
  Call(Duration deadline, int retries, String key) {
    this.deadline = deadline;
    this.retries = retries;
    this.key = key;
  }

  <T> T send(Supplier<T> attempt) {
    while (true) {
      try {
        return attempt.get();
      } catch (FeignException broken) {
        Throwable cause = broken.getCause() == null ? broken : broken.getCause();
        recover(connectionFailed(cause));
      } catch (GatewayException error) {
        recover(error);
      }
    }
  }

  /** Repeats a request, which is given its seconds to wait, until its run has ended or needs a person. */
  Run await(Function<Integer, Run> attempt) {
    while (true) {
      long askedAt = elapsedMillis();
      latest = send(() -> attempt.apply((int) Math.min(POLL_SECONDS, (Math.max(0, remainingMillis()) + 999) / 1000)));
      if (!latest.isInProgress()) return latest;
      progressed();
      // A turn that is queued behind an approval is reported at once.
      pause(askedAt + MIN_POLL_MILLIS - elapsedMillis());
      if (remainingMillis() <= 0) throw pastDeadline(null);
    }
  }

  /** Repeats a read for as long as what it gives is pending. */
  <T> T poll(Supplier<T> read, Predicate<T> pending) {
    while (true) {
      T value = send(read);
      if (!pending.test(value)) return value;
      progressed();
      pause(MIN_POLL_MILLIS);
      String message = "Still pending after " + deadline.toMillis() + " ms. The work goes on.";
      if (remainingMillis() <= 0) throw GatewayException.local(GatewayException.DEADLINE_EXCEEDED, message, null, null);
    }
  }

  /** Retries are counted afresh. */
  void progressed() {
    failures = 0;
  }

  GatewayException connectionFailed(Throwable cause) {
    return GatewayException.local(GatewayException.CONNECTION_FAILED, "No whole reply: " + cause, latest, cause);
  }

  private void recover(GatewayException error) {
    error.sentWith(key);
    boolean runFailed = error.getRun() != null && error.getRun().getError() != null;
    if (!error.isRetryable() || (runFailed && key == null)) throw error;
    if (isReadTimeout(error)) {
      if (remainingMillis() <= 0) throw pastDeadline(error);
      pause(FIRST_PAUSE_MILLIS);
      return;
    }
    long backOff = Math.min(FIRST_PAUSE_MILLIS << Math.min(failures, 10), MAX_PAUSE_MILLIS / 2);
    long millis = error.getRetryAfter() == null ? backOff : Math.max(backOff, error.getRetryAfter().toMillis());
    if (failures++ >= retries || millis > Math.min(MAX_PAUSE_MILLIS, remainingMillis())) throw error;
    pause(millis + ThreadLocalRandom.current().nextLong(backOff / 2));
  }

  /** The run may just be long, so this uses up no retry. Clients tell it from a connect time-out only in words. */
  private static boolean isReadTimeout(GatewayException error) {
    if (error.getStatus() == 504) return true;
    String cause = String.valueOf(error.getCause()).toLowerCase(Locale.ROOT);
    return cause.contains("timeoutexception") && !cause.contains("connect");
  }

  private GatewayException pastDeadline(Throwable cause) {
    String message = "No answer within " + deadline.toMillis() + " ms. The same request and key will find the run.";
    return GatewayException.local(GatewayException.DEADLINE_EXCEEDED, message, latest, cause).sentWith(key);
  }

  private void pause(long millis) {
    try {
      Thread.sleep(Math.max(0, millis));
    } catch (InterruptedException interrupted) {
      Thread.currentThread().interrupt();
      throw GatewayException.local(GatewayException.INTERRUPTED, "Stopped waiting.", latest, interrupted).sentWith(key);
    }
  }

  private long elapsedMillis() {
    return TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - startedAt);
  }

  private long remainingMillis() {
    return deadline.toMillis() - elapsedMillis();
  }
}
