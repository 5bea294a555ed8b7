package io.agentgateway.client;

import feign.Contract;
import feign.Feign;
import feign.Request;
import feign.Retryer;
import java.util.concurrent.TimeUnit;
import java.util.function.Supplier;

/** Sets Feign up for {@link GatewayApi}, by itself or inside Spring Cloud OpenFeign. */
public final class GatewayFeign {
  private Supplier<String> token = () -> null;
  private Supplier<String> traceparent = () -> null;

  public GatewayFeign apiKey(String apiKey) {
    return token(() -> apiKey);
  }

  /** Asked before each request, for a key that rotates or the current user's JWT. */
  public GatewayFeign token(Supplier<String> token) {
    this.token = token;
    return this;
  }

  /** Asked before each request for the current W3C traceparent, or null. */
  public GatewayFeign traceparent(Supplier<String> traceparent) {
    this.traceparent = traceparent;
    return this;
  }

  /** On Feign's default HTTP client, with 5 s to connect and 45 s to read. */
  public GatewayApi connect(String url) {
    Request.Options timeouts = new Request.Options(5, TimeUnit.SECONDS, 45, TimeUnit.SECONDS, false);
    return configure(Feign.builder().options(timeouts)).target(GatewayApi.class, url);
  }

  /** Leaves the builder's HTTP client, time-outs, logging and interceptors as they are. */
  public Feign.Builder configure(Feign.Builder builder) {
    return builder
        .contract(new Contract.Default())
        .encoder(Envelopes::encode)
        .queryMapEncoder(filter -> ((Filter) filter).encoded())
        .decoder(Envelopes::decode)
        .errorDecoder(new GatewayErrorDecoder())
        .retryer(Retryer.NEVER_RETRY)
        .addCapability(new Transport(token, traceparent));
  }
}
