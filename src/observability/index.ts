// open-telemetry.ts is left out on purpose: it is heavy, and is imported only when an exporter is configured.
export { combineTracers } from './combine-tracers.js';
export { openDestinations } from './destinations.js';
export { createLogger } from './logger.js';
export { maskedLogger, maskedTracer } from './masked-ports.js';
export { createMask, type Mask } from './masking.js';
export { Metrics } from './metrics.js';
export { nestLogger } from './nest-logger.js';
export { readTraceContext } from './trace-context.js';
