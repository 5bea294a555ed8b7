import { type DynamicModule, Module, type Type } from '@nestjs/common';
import { DiscoveryModule } from '@nestjs/core';
import { AgentController } from './api/agent.controller.js';
import { ApprovalsController } from './api/approvals.controller.js';
import { AttachmentsController } from './api/attachments.controller.js';
import { AuditController } from './api/audit.controller.js';
import { EvaluationsController } from './api/evaluations.controller.js';
import { HealthController } from './api/health.controller.js';
import { InsightsController } from './api/insights.controller.js';
import { MetricsController } from './api/metrics.controller.js';
import { KnowledgeController } from './api/knowledge.controller.js';
import { RunsController } from './api/runs.controller.js';
import { SessionsController } from './api/sessions.controller.js';
import { UserDataController } from './api/user-data.controller.js';
import { StudioController } from './api/studio.controller.js';
import { WorkflowsController } from './api/workflows.controller.js';
import { loadSettings, type Settings } from './config/settings.js';
import { DrainModule } from './drain.module.js';
import { AgentGateway } from './gateway.js';
import { type AgentGatewayOptions, optionsToken, settingsToken } from './options.js';
import { A2aController, AgentCardController } from './protocols/a2a/a2a.controller.js';
import { McpController } from './protocols/mcp/mcp.controller.js';
import { OpenAiController } from './protocols/openai/openai.controller.js';

@Module({})
export class AgentGatewayModule {
  /** Adds the gateway's routes to an application, and makes agents of its `@Agent` providers. */
  static forRoot(options: AgentGatewayOptions = {}): DynamicModule {
    // Applications often have a `/metrics` or a `/sessions` of their own, so these are theirs until they say otherwise.
    const { managementRoutes = false, metricsRoute = false } = options;
    return gatewayModule({ ...options, managementRoutes, metricsRoute }, () =>
      loadSettings({ config: options.config, env: options.env, requireModel: false }),
    );
  }
}

export function gatewayModule(
  options: AgentGatewayOptions,
  settings: () => Settings,
  role?: Settings['role'],
): DynamicModule {
  const serves = (wanted: boolean | undefined, ...controllers: Type[]): Type[] => (wanted === false ? [] : controllers);
  const agentControllers = [
    AgentController,
    RunsController,
    AttachmentsController,
    ApprovalsController,
    SessionsController,
    AuditController,
    ...serves(
      options.managementRoutes,
      UserDataController,
      StudioController,
      InsightsController,
      WorkflowsController,
      KnowledgeController,
      EvaluationsController,
    ),
    ...serves(options.protocolRoutes, OpenAiController, McpController, A2aController, AgentCardController),
  ];
  return {
    module: AgentGatewayModule,
    global: true,
    imports: [DiscoveryModule, DrainModule],
    controllers: [
      ...(role === 'knowledge' ? [KnowledgeController] : agentControllers),
      ...serves(options.healthRoutes, HealthController),
      ...serves(options.metricsRoute, MetricsController),
    ],
    providers: [
      { provide: optionsToken, useValue: options },
      { provide: settingsToken, useFactory: settings },
      AgentGateway,
    ],
    exports: [AgentGateway],
  };
}
