import { ApiProperty, ApiPropertyOptional, ApiSchema } from '@nestjs/swagger';
import { IsIn } from 'class-validator';
import { Amount, AmountOrNull, Count, ListOf, Text, TextOrNull, Time } from './fields.js';
import { IsId } from './rules.js';

export class OverviewQueryDto {
  @ApiPropertyOptional({ type: String, default: '1h', description: '`1h`, `24h` or `7d`.' })
  @IsIn(['1h', '24h', '7d'])
  window: '1h' | '24h' | '7d' = '1h';

  @ApiPropertyOptional({ type: String, description: 'Only the runs that were asked of this agent.' })
  @IsId()
  agent?: string;
}

@ApiSchema({ name: 'Me' })
export class MeDto {
  @Text() tenant!: string;
  @TextOrNull() user_id!: string | null;
  @ListOf(String, '`invoke`, `approve`, `admin`.') roles!: readonly string[];
  @ApiPropertyOptional({ type: [String], nullable: true, description: 'Null: all.' }) agents!: readonly string[] | null;
}

@ApiSchema({ name: 'Totals' })
class TotalsDto {
  @Count() calls!: number;
  @Count() errors!: number;
  @Count() input_tokens!: number;
  @Count() output_tokens!: number;
  @Amount('Of the models that have a price.') cost!: number;
}

@ApiSchema({ name: 'Series' })
class SeriesDto {
  @Text() name!: string;
  @ApiProperty({ type: TotalsDto }) total!: TotalsDto;
  @ListOf(TotalsDto, "One for each of the overview's `times`.") points!: TotalsDto[];
}

@ApiSchema({ name: 'LatencyBucket' })
class LatencyBucketDto {
  @AmountOrNull('Null in the last bucket, which has no bound.') up_to_ms!: number | null;
  @Count('Of this bucket alone.') count!: number;
}

@ApiSchema({ name: 'Latency' })
class LatencyDto {
  @Text('`run`, `model`, `first_token`, `tool` or `retrieval`.') kind!: string;
  @Count() count!: number;
  @AmountOrNull() mean_ms!: number | null;
  @AmountOrNull('Interpolated within its bucket, as are the others.') p50_ms!: number | null;
  @AmountOrNull() p95_ms!: number | null;
  @AmountOrNull() p99_ms!: number | null;
  @ListOf(LatencyBucketDto) buckets!: LatencyBucketDto[];
}

@ApiSchema({ name: 'TimeSpent', description: "The parts add up to the runs' running time." })
class TimeSpentDto {
  @Amount() model_ms!: number;
  @Amount() tool_ms!: number;
  @Amount() retrieval_ms!: number;
  @Amount('The store, the gateway itself, and code of your own.') other_ms!: number;
}

@ApiSchema({ name: 'Breaker' })
class BreakerDto {
  @Text('`model` or `tool`.') kind!: string;
  @Text() name!: string;
  @Text('`closed`, `open` or `half_open`.') state!: string;
}

@ApiSchema({ name: 'ModelQueue' })
class ModelQueueDto {
  @Text() model!: string;
  @Count('Calls under way.') active!: number;
  @Count('Calls that wait for a place.') waiting!: number;
  @Count('Its `max_concurrency`.') limit!: number;
}

@ApiSchema({ name: 'Replica' })
class ReplicaDto {
  @Text() id!: string;
  @Time() seen_at!: string;
  @Count("Of the caller's tenant.") running_runs!: number;
  @ListOf(BreakerDto) breakers!: readonly BreakerDto[];
  @ListOf(ModelQueueDto) queues!: readonly ModelQueueDto[];
}

@ApiSchema({ name: 'Overview' })
export class OverviewDto {
  @Text() window!: string;
  @Count() bucket_seconds!: number;
  @ListOf(String, 'When each bucket starts, oldest first. The last is still filling.') times!: string[];
  @ApiProperty({ type: SeriesDto }) runs!: SeriesDto;
  @ListOf(SeriesDto, "Runs, by the agent that was asked. Its tokens include its sub-agents'.") agents!: SeriesDto[];
  @ListOf(SeriesDto, 'Model calls.') models!: SeriesDto[];
  @ListOf(SeriesDto, 'Tool calls.') tools!: SeriesDto[];
  @ListOf(LatencyDto) latencies!: LatencyDto[];
  @ApiProperty({ type: TimeSpentDto }) time_spent!: TimeSpentDto;
  @ListOf(ReplicaDto, 'Those that are alive.') replicas!: ReplicaDto[];
  @Count('Runs that wait for their turn or for a worker. Counted up to 1000.') queued_runs!: number;
  @Count('Runs that wait for an approver. Counted up to 1000.') pending_approvals!: number;
}
