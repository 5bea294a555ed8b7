package com.example.shop;

import io.agentgateway.client.AgentGateway;
import io.agentgateway.client.WebhookVerifier;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

@Configuration
class GatewayBeans {
  @Bean
  AgentGateway agentGateway(GatewayClient client) {
    return new AgentGateway(client);
  }

  @Bean
  WebhookVerifier webhookVerifier(@Value("${shop.webhook-secret}") String secret) {
    return new WebhookVerifier(secret);
  }
}
