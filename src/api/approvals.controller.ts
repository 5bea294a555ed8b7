import { Get, Param, Post } from '@nestjs/common';
import { ApiBody } from '@nestjs/swagger';
import { AgentGateway } from '../gateway.js';
import type { Page } from '../runs/views/paging.js';
import type { PauseView, RunView } from '../runs/views/run.js';
import { envelopes } from './dto/envelopes.js';
import { ApprovalsQueryDto, DecisionDto, UserQueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidBody, ValidQuery } from './http/validation.pipe.js';
import { GuardedController, Replies, RepliesWithRun, runReply, waitOf } from './routes.js';

/** An approver decides for the whole tenant. The user that the request names is the decider. */
@GuardedController('Approvals')
export class ApprovalsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('approvals')
  @Roles('approve')
  @Replies('List the approvals that wait, newest first', envelopes.approvals)
  listApprovals(
    @Http() exchange: Exchange,
    @ValidQuery(ApprovalsQueryDto) query: ApprovalsQueryDto,
  ): Promise<Page<PauseView>> {
    const { agent, session_id: sessionId, user_id: userId } = query;
    return this.gateway.reader.approvals(exchange.overseer(), { agent, sessionId, userId }, query);
  }

  @Get('approvals/:id')
  @Roles('approve')
  @Replies('Read an approval, decided or not', envelopes.approval)
  getApproval(@Http() exchange: Exchange, @Param('id') id: string): Promise<PauseView> {
    return this.gateway.reader.approval(exchange.overseer(), id);
  }

  @Post('approvals/:id')
  @Roles('approve')
  @ApiBody({
    type: DecisionDto,
    examples: {
      approve: { value: { decision: 'approve' } },
      deny: { value: { decision: 'deny', reason: 'Too much.' } },
    },
  })
  @RepliesWithRun('Approve or deny a call, and wait for the run to go on')
  async decide(
    @Http() exchange: Exchange,
    @Param('id') id: string,
    @ValidBody(DecisionDto) body: DecisionDto,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<RunView> {
    const decision = { verdict: body.decision === 'approve' ? 'approved' : 'denied', reason: body.reason } as const;
    return runReply(
      exchange,
      await this.gateway.runs.decide(
        exchange.overseer(query.user_id),
        id,
        decision,
        exchange.attend(waitOf(body.wait_seconds)),
      ),
    );
  }
}
