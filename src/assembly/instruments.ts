import type { Settings } from '../config/settings.js';
import type { Logger } from '../core/logger.js';
import { newReplicaId } from '../insights/insights.js';
import { LogBook } from '../insights/log-book.js';
import { createLogger, createMask, type Mask, maskedLogger, Metrics } from '../observability/index.js';

/** What tells operators about this replica. It is there before the gateway starts, and after it has stopped. */
export class Instruments {
  readonly replica = newReplicaId();
  readonly metrics = new Metrics();
  readonly logger: Logger;
  /** Absent when Studio is off. */
  readonly logBook?: LogBook;
  /** It follows the configuration through reloads. */
  readonly mask: Mask = (value) => this.currentMask(value);
  private currentMask: Mask;

  constructor(
    { file, logLevel }: Settings,
    readonly unmaskedLogger: Logger = createLogger(logLevel),
  ) {
    this.currentMask = createMask(file.masking);
    const logger = maskedLogger(unmaskedLogger, this.mask);
    if (file.studio) this.logBook = new LogBook(this.replica, this.mask);
    this.logger = this.logBook?.around(logger) ?? logger;
  }

  reload({ file }: Settings): void {
    this.currentMask = createMask(file.masking);
  }
}
