import type { ToolStatus } from '../core/messages.js';
import type { UsageView } from '../runs/views/stages.js';
import type { RunView } from '../runs/views/run.js';

export const matchers = ['auto', 'exact', 'contains', 'judge'] as const;
export type Matcher = (typeof matchers)[number];

/** A tool call of a rehearsed run, or of the run that it repeats. */
export interface CallView {
  readonly name: string;
  readonly arguments: object;
  readonly status: ToolStatus;
  readonly result: string;
  /** Where the result came from. Absent when the call never reached its tool. */
  readonly source?: 'live' | 'recorded' | 'canned' | 'simulated' | 'missing';
}

export interface RerunView {
  readonly original: RunView;
  readonly original_calls: readonly CallView[];
  readonly rerun: RunView;
  readonly rerun_calls: readonly CallView[];
  readonly same_answer: boolean;
  readonly same_calls: boolean;
}

/** A figure with nothing behind it is absent. */
export interface ReportView {
  readonly passed: number;
  readonly failed: number;
  readonly accuracy?: number;
  readonly mean_latency_ms?: number;
  readonly p95_latency_ms?: number;
  readonly tool_calls: number;
  readonly tool_success_rate?: number;
  readonly input_tokens: number;
  readonly output_tokens: number;
  readonly cost?: number;
  readonly hallucination?: HallucinationView;
  readonly judge_usage?: UsageView;
}

export interface HallucinationView {
  readonly method: 'model-judged';
  readonly judge: string;
  readonly rate?: number;
  readonly claims: number;
  readonly unsupported_claims: number;
  readonly judged_cases: number;
  readonly unjudged_cases: number;
}

export interface EvaluationView {
  readonly id: string;
  readonly name?: string;
  readonly agent: string;
  readonly status: 'running' | 'completed' | 'cancelled' | 'interrupted';
  readonly reason?: string;
  readonly match: Matcher;
  readonly judge?: string;
  readonly run_writes: boolean;
  readonly total: number;
  readonly done: number;
  readonly created_at: string;
  readonly finished_at?: string;
  readonly report: ReportView;
}

export interface CaseView {
  readonly id: string;
  readonly position: number;
  readonly status: 'passed' | 'failed';
  readonly reason?: string;
  readonly input: string;
  readonly expected_output?: string;
  readonly output?: string;
  readonly run_id?: string;
  readonly session_id?: string;
  readonly latency_ms?: number;
  readonly tool_calls: readonly CallView[];
  readonly usage: UsageView;
  readonly claims?: number;
  readonly unsupported_claims?: readonly string[];
  readonly judge_error?: string;
}

export interface DifferenceView {
  readonly figure: string;
  readonly baseline?: number;
  readonly candidate?: number;
  readonly difference?: number;
}

export interface ChangedCaseView {
  readonly id: string;
  readonly baseline: CaseView;
  readonly candidate: CaseView;
}

export interface ComparisonView {
  readonly baseline: EvaluationView;
  readonly candidate: EvaluationView;
  readonly differences: readonly DifferenceView[];
  readonly fixed: readonly ChangedCaseView[];
  readonly broken: readonly ChangedCaseView[];
  readonly only_in_baseline: number;
  readonly only_in_candidate: number;
}
