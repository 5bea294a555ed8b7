import { resolve } from 'node:path';
import type { Settings } from '../config/settings.js';
import type { Logger } from '../core/logger.js';
import type { Destination, OnDropped } from './destination.js';
import type { Metrics } from './metrics.js';
import { startMonitor } from './monitor.js';
import { throttledWarning } from './throttled-warning.js';

/** Those that the settings ask for. What they drop is counted, and logged at most once a minute. */
export async function openDestinations(settings: Settings, metrics: Metrics, logger: Logger): Promise<Destination[]> {
  const { telemetry, directory, file } = settings;
  const warnings = {
    otlp: throttledWarning(logger, 'Spans could not be exported, and were dropped'),
    langfuse: throttledWarning(logger, 'Spans could not be sent to Langfuse, and were dropped'),
    monitor: throttledWarning(logger, 'Monitor files could not be written or removed'),
  };
  const onDropped: OnDropped = (destination, records, cause) => {
    metrics.dropped(destination, records);
    warnings[destination](cause);
  };
  const destinations: Destination[] = [];
  if (telemetry.otlp || telemetry.langfuse) {
    const { startOpenTelemetry } = await import('./open-telemetry.js');
    destinations.push(await startOpenTelemetry(telemetry, onDropped));
  }
  if (file.monitor.enabled)
    destinations.push(startMonitor(resolve(directory, file.monitor.dir), file.monitor.keep, onDropped));
  return destinations;
}
