import { Get, Post } from '@nestjs/common';
import { mayUse } from '../access/principal.js';
import { type CheckView, checkWorkflow } from '../agents/editing/trial.js';
import { type PartView, partViews, type WorkflowView, workflowViews } from '../agents/editing/views.js';
import { GatewayError } from '../core/errors.js';
import { AgentGateway } from '../gateway.js';
import type { Page } from '../runs/views/paging.js';
import { EditDto, workflowEnvelopes } from './dto/workflows.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidBody } from './http/validation.pipe.js';
import { GuardedController, Replies, Takes } from './routes.js';

/** The parts and the check's hints name every agent and tool. */
function requireAllAgents(exchange: Exchange): void {
  if (exchange.viewer().agents)
    throw new GatewayError('forbidden', 'Editing workflows needs credentials that are not limited to some agents.');
}

@GuardedController('Workflows')
export class WorkflowsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('agents/workflows')
  @Roles('admin')
  @Replies('List the workflows, each as nodes and edges', workflowEnvelopes.workflows)
  listWorkflows(@Http() exchange: Exchange): Page<WorkflowView> {
    const viewer = exchange.viewer();
    return { items: workflowViews(this.gateway.agents).filter(({ name }) => mayUse(viewer, name)), next_cursor: null };
  }

  @Get('agents/workflows/parts')
  @Roles('admin')
  @Replies('List the agents and tools that a node can run', workflowEnvelopes.parts)
  listWorkflowParts(@Http() exchange: Exchange): Page<PartView> {
    requireAllAgents(exchange);
    return { items: partViews(this.gateway.agents), next_cursor: null };
  }

  @Post('agents/workflows/check')
  @Roles('admin')
  @Takes(EditDto, { name: 'twice', definition: { pipeline: ['assistant', 'assistant'] } })
  @Replies('Check a workflow as start-up would, and write it as YAML. Changes nothing', workflowEnvelopes.check)
  checkWorkflow(@Http() exchange: Exchange, @ValidBody(EditDto) body: EditDto): Promise<CheckView> {
    requireAllAgents(exchange);
    return checkWorkflow(body, this.gateway.agents.supplies);
  }
}
