import { ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { IsDefined, IsObject, IsString, MaxLength } from 'class-validator';
import type { CheckView, Edit, ProblemView } from '../../agents/editing/trial.js';
import type { EdgeView, NodeView, PartView, WorkflowView } from '../../agents/editing/views.js';
import { envelopeOf, pageOf } from './envelopes.js';
import { Flag, FreeForm, ListOf, Text, TextOrNull } from './fields.js';

@ApiSchema({ name: 'WorkflowNode' })
class NodeDto implements NodeView {
  @Text() id!: string;
  @Text("`agent`, `tool`, `function`, or `lead`: the run's own agent.") kind!: NodeView['kind'];
  @TextOrNull('The agent or tool that it runs.') target!: string | null;
  @TextOrNull('A regular expression for the names of its stages. Null: its stages are those whose agent is `target`.')
  stage_pattern!: string | null;
}

@ApiSchema({ name: 'WorkflowEdge' })
class EdgeDto implements EdgeView {
  @Text() from!: string;
  @Text() to!: string;
  @Text('`needs`, `next_round` or `asks`.') kind!: EdgeView['kind'];
}

@ApiSchema({ name: 'Workflow' })
class WorkflowDto implements WorkflowView {
  @Text() name!: string;
  @Text() description!: string;
  @Text('`pipeline`, `graph`, `debate`, `delegation` or `code`.') kind!: WorkflowView['kind'];
  @Flag() internal!: boolean;
  @Flag('`definition` is whole, and can be sent to the check.')
  editable!: boolean;
  @ListOf(NodeDto) nodes!: NodeDto[];
  @ListOf(EdgeDto) edges!: EdgeDto[];
  @FreeForm('Its entry under `agents`. Variables are not filled in.')
  definition!: object;
}

@ApiSchema({ name: 'WorkflowPart' })
class PartDto implements PartView {
  @Text() name!: string;
  @Text('`agent` or `tool`.') kind!: PartView['kind'];
  @Text() description!: string;
  @ListOf(String, "An agent's structured fields, or a tool's arguments.")
  fields!: string[];
}

@ApiSchema({ name: 'WorkflowCheckRequest' })
export class EditDto implements Edit {
  @Text() @IsDefined() @MaxLength(256) @IsString() name!: string;

  @FreeForm('An entry under `agents`.')
  @IsDefined()
  @IsObject()
  definition!: Record<string, unknown>;

  @ApiPropertyOptional({ type: String, description: 'The workflow whose unchanged `${NAME}` texts stay variables.' })
  @IsString()
  based_on?: string;
}

@ApiSchema({ name: 'WorkflowProblem' })
class ProblemDto implements ProblemView {
  @TextOrNull('Null when it concerns the whole workflow.') node!: string | null;
  @Text('Such as `graph.report.when`.') path!: string;
  @Text() message!: string;
}

@ApiSchema({ name: 'WorkflowCheck' })
class CheckDto implements CheckView {
  @Flag() valid!: boolean;
  @ListOf(ProblemDto) problems!: ProblemDto[];
  @ListOf(ProblemDto, 'What only start-up can check.') unchecked!: ProblemDto[];
  @Text('For gateway.yaml.') yaml!: string;
}

export const workflowEnvelopes = {
  workflows: pageOf('Workflow', WorkflowDto),
  parts: pageOf('WorkflowPart', PartDto),
  check: envelopeOf('WorkflowCheckEnvelope', CheckDto),
};
