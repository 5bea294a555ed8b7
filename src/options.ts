import type { Authenticate } from './access/principal.js';
import type { SettingsSource } from './config/settings.js';
import type { Logger } from './core/logger.js';
import type { Model } from './core/model.js';
import type { Tracer } from './core/tracing.js';

export interface AgentGatewayOptions extends Pick<SettingsSource, 'config' | 'env'> {
  /** Models of your own. One replaces the configured model of the same name. */
  readonly models?: readonly Model[];
  /** They see every span, beside OpenTelemetry when that is configured. */
  readonly tracers?: readonly Tracer[];
  /** A pino logger, or anything of its shape. */
  readonly logger?: Logger;
  /** Takes the place of the gateway's own check of credentials. */
  readonly authenticate?: Authenticate;
  /** False leaves `/health/live` and `/health/ready` to your application. */
  readonly healthRoutes?: boolean;
  /** True adds `/metrics`. */
  readonly metricsRoute?: boolean;
  /** True adds Studio, and the routes of knowledge, insights, evaluations, user data and the workflow editor. */
  readonly managementRoutes?: boolean;
  /** False leaves the paths of the other protocols, such as `/v1/models` and `/mcp`, to your application. */
  readonly protocolRoutes?: boolean;
}

export const optionsToken = Symbol('AgentGatewayOptions');
export const settingsToken = Symbol('AgentGatewaySettings');
