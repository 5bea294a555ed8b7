import { mayUse, type Viewer } from '../access/principal.js';
import { GatewayError } from '../core/errors.js';
import type { Attendance } from '../runs/asking/attendance.js';
import { badCursor, type Page, pageOfIndex, type PageRequest } from '../runs/views/paging.js';
import { keyReused } from '../runs/session/admission.js';
import { sessionKeyLength, type Task } from '../store/store.js';
import { Driver, unlessStale } from './driver.js';
import { limits } from './limits.js';
import type { EvaluationRequest } from './plan.js';
import { ended, type EvaluationRecord, evaluationTask, indexOf, keyOf, positionsOf, Records } from './records.js';
import { compare, type Side } from './report.js';
import { rerun } from './rerun.js';
import type { Services } from './services.js';
import type { CaseView, ComparisonView, EvaluationView, RerunView } from './views.js';

/** What admins can do with evaluations and re-runs. Every answer comes from the store, so any replica gives it. */
export class Evaluations {
  private readonly records: Records;
  private readonly drivers = new Map<string, Driver>();
  private closed = false;

  constructor(private readonly services: Services) {
    this.records = new Records(services.store);
  }

  async create(viewer: Viewer, request: EvaluationRequest): Promise<EvaluationView> {
    const { plan } = await import('./plan.js');
    const planned = plan(viewer, request, this.services.gateway.agents);
    const key = keyOf(viewer.tenant, planned.record.view.id);
    const running = await this.page({ tenant: viewer.tenant }, 'running', { limit: limits.running });
    const record = await this.records.update(key, (earlier) => {
      if (earlier && earlier.fingerprint !== planned.record.fingerprint) throw keyReused();
      if (earlier || running.items.length < limits.running) return earlier ? undefined : planned;
      const message = `This tenant already has ${limits.running} evaluations running. Wait for one, or cancel it.`;
      throw new GatewayError('background_queue_full', message, { retryAfterMs: 5000 });
    });
    this.drive(key);
    return unlessStale(record ?? planned.record).view;
  }

  list(viewer: Viewer, page: PageRequest): Promise<Page<EvaluationView>> {
    return this.page(viewer, 'all', page);
  }

  async read(viewer: Viewer, id: string): Promise<EvaluationView> {
    return (await this.find(viewer, id)).record.view;
  }

  /** In the order of the file. */
  async cases(viewer: Viewer, id: string, page: PageRequest & { status?: string }): Promise<Page<CaseView>> {
    const { key, record } = await this.find(viewer, id);
    const { limit, cursor = '0', status } = page;
    if (!/^\d{1,9}$/.test(cursor)) throw badCursor();
    const positions = positionsOf(record, status?.charAt(0)).filter((position) => position > Number(cursor));
    const items = await this.views(key, positions.slice(0, limit));
    return { items, next_cursor: positions.length > limit ? String(positions[limit - 1]) : null };
  }

  async compare(viewer: Viewer, id: string, baselineId: string): Promise<ComparisonView> {
    const side = async (one: string): Promise<Side> => {
      const { key, record } = await this.find(viewer, one);
      return { view: record.view, cases: await this.views(key, positionsOf(record)) };
    };
    return compare(await side(baselineId), await side(id));
  }

  async cancel(viewer: Viewer, id: string): Promise<EvaluationView> {
    const { key } = await this.find(viewer, id);
    await this.records.update(key, (record) =>
      record && unlessStale(record).view.status === 'running' ? { record: ended(record, 'cancelled') } : undefined,
    );
    this.drivers.get(key)?.stop('cancelled');
    return this.read(viewer, id);
  }

  async remove(viewer: Viewer, id: string): Promise<void> {
    const { key, record } = await this.find(viewer, id);
    await this.records.remove(key, record);
    this.drivers.get(key)?.stop('cancelled');
  }

  rerun(viewer: Viewer, request: Parameters<typeof rerun>[2], attendance: Attendance): Promise<RerunView> {
    return rerun(this.services, viewer, request, attendance);
  }

  /** When an evaluation's task falls due, it may have lost its replica. */
  readonly takesTask = ({ id, payload }: Task): boolean => {
    if (payload === evaluationTask) this.drive(id.slice(0, sessionKeyLength));
    return payload === evaluationTask;
  };

  /** Leaves this replica's evaluations to the others. */
  async handOver(): Promise<void> {
    this.closed = true;
    for (const driver of this.drivers.values()) driver.stop('left');
    await Promise.all(Array.from(this.drivers.values(), ({ finished }) => finished));
  }

  private drive(key: string): void {
    if (this.closed || this.drivers.has(key)) return;
    const driver = new Driver(this.services, this.records, key);
    this.drivers.set(key, driver);
    void driver.finished.then(() => this.drivers.delete(key));
  }

  private async visible(viewer: Viewer, key: string): Promise<EvaluationRecord | undefined> {
    const record = await this.records.read(key);
    return record && mayUse(viewer, record.view.agent) ? unlessStale(record) : undefined;
  }

  private async find(viewer: Viewer, id: string): Promise<{ key: string; record: EvaluationRecord }> {
    const key = keyOf(viewer.tenant, id);
    const record = await this.visible(viewer, key);
    if (record) return { key, record };
    throw new GatewayError('evaluation_not_found', 'No such evaluation. It may have expired or been deleted.');
  }

  private page(viewer: Viewer, which: 'all' | 'running', page: PageRequest): Promise<Page<EvaluationView>> {
    return pageOfIndex(this.services.store, indexOf(viewer.tenant, which), page, async ({ member }) => {
      const { view } = (await this.visible(viewer, member)) ?? {};
      return view && (which === 'all' || view.status === which) ? [view] : [];
    });
  }

  /** Masked again, so that a field added to the settings is hidden in older results too. */
  private async views(key: string, positions: readonly number[]): Promise<CaseView[]> {
    return (await this.records.results(key, positions)).map(({ view }) => this.services.mask(view));
  }
}
