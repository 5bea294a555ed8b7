package com.example.shop;

import io.agentgateway.client.GatewayApi;
import io.agentgateway.client.GatewayFeign;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.cloud.openfeign.FeignBuilderCustomizer;
import org.springframework.cloud.openfeign.FeignClient;
import org.springframework.context.annotation.Bean;

@FeignClient(name = "agent-gateway", configuration = GatewayClient.Setup.class)
public interface GatewayClient extends GatewayApi {
  /** Not a @Configuration, so that it applies to this client alone. */
  class Setup {
    @Bean
    FeignBuilderCustomizer gatewayFeign(@Value("${shop.gateway-key}") String key) {
      return new GatewayFeign().apiKey(key)::configure;
    }
  }
}
