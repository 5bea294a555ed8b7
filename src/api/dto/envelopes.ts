import type { Type } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { AuditEventDto } from './audit.js';
import { LogLineDto } from './logs.js';
import { MeDto, OverviewDto } from './overview.js';
import { AgentDto, ApprovalDto, DeletedSessionDto, HealthDto, MessageDto, RunDto, SessionStateDto } from './replies.js';
import { SessionContextDto, SessionDto, TimelineDto } from './timeline.js';

/** A named, flat schema for each kind of reply, since Java generators cannot follow generics or unions. */
export function envelopeOf(name: string, type: Type): Type {
  @ApiSchema({ name })
  class Envelope {
    @ApiProperty({ type: 'integer', description: '0, or the HTTP status × 100 plus a serial.' }) code!: number;
    @ApiPropertyOptional({ type: String, description: "A failure's stable name, also in X-Error." }) error?: string;
    @ApiProperty({ type: String }) message!: string;
    @ApiProperty({ type: String, description: 'The W3C trace id, also in X-Trace-Id.' }) trace_id!: string;
    @ApiPropertyOptional({ type }) data?: object;
  }
  return Envelope;
}

export function pageOf(name: string, type: Type): Type {
  @ApiSchema({ name: `${name}Page` })
  class Page {
    @ApiProperty({ type: [type] }) items!: object[];
    @ApiPropertyOptional({ type: String, nullable: true, description: 'Null on the last page.' }) next_cursor?: string;
  }
  return envelopeOf(`${name}PageEnvelope`, Page);
}

export const envelopes = {
  run: envelopeOf('RunEnvelope', RunDto),
  approval: envelopeOf('ApprovalEnvelope', ApprovalDto),
  deletedSession: envelopeOf('DeletedSessionEnvelope', DeletedSessionDto),
  sessionState: envelopeOf('SessionStateEnvelope', SessionStateDto),
  health: envelopeOf('HealthEnvelope', HealthDto),
  me: envelopeOf('MeEnvelope', MeDto),
  overview: envelopeOf('OverviewEnvelope', OverviewDto),
  timeline: envelopeOf('TimelineEnvelope', TimelineDto),
  sessionContext: envelopeOf('SessionContextEnvelope', SessionContextDto),
  sessions: pageOf('Session', SessionDto),
  logs: pageOf('LogLine', LogLineDto),
  agents: pageOf('Agent', AgentDto),
  runs: pageOf('Run', RunDto),
  approvals: pageOf('Approval', ApprovalDto),
  audit: pageOf('AuditEvent', AuditEventDto),
  messages: pageOf('Message', MessageDto),
};
