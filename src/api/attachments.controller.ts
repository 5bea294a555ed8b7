import { Get, Param } from '@nestjs/common';
import { ApiOperation, ApiResponse } from '@nestjs/swagger';
import type { Attachment } from '../core/media.js';
import { AgentGateway } from '../gateway.js';
import { envelopes } from './dto/envelopes.js';
import { UserQueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidQuery } from './http/validation.pipe.js';
import { GuardedController, SendsItsOwnReply } from './routes.js';

/** No browser runs these. HTML, SVG and whatever is unknown go out as plain bytes. */
const passive =
  /^(?:image\/(?:png|jpeg|gif|webp|avif)|(?:audio|video)\/[\w.-]+|application\/(?:pdf|json)|text\/(?:plain|csv|markdown))$/;

function dispositionOf({ id, name = id }: Attachment): string {
  const file = name.replace(/[\p{Cc}\p{Bidi_Control}/\\]/gu, '_');
  const encoded = encodeURIComponent(file).replace(/['()*]/g, (sign) => `%${sign.charCodeAt(0).toString(16)}`);
  return `attachment; filename="${file.replace(/[^\w .,()+=@-]/gu, '_')}"; filename*=UTF-8''${encoded}`;
}

@GuardedController('Runs')
export class AttachmentsController {
  constructor(private readonly gateway: AgentGateway) {}

  @Get('runs/:id/attachments/:attachment_id')
  @Roles('invoke', 'admin')
  @SendsItsOwnReply
  @ApiOperation({ summary: "Download what a run's tools made, or what it was sent" })
  @ApiResponse({
    status: 200,
    description: 'The bytes, with no envelope.',
    content: { '*/*': { schema: { type: 'string', format: 'binary' } } },
  })
  @ApiResponse({ status: 'default', type: envelopes.run, description: 'An error.' })
  async getAttachment(
    @Http() exchange: Exchange,
    @Param('id') runId: string,
    @Param('attachment_id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<void> {
    const { reader, media } = this.gateway;
    const { outgoing, reply, trace } = exchange;
    const { attachment, read } = await reader.attachment(exchange.operator(query.user_id), runId, id);
    const share = await media.transfers.take(attachment.size);
    exchange.whenClosed(() => share.keep(0));
    const bytes = await read();
    reply.hijack?.();
    outgoing.writeHead(200, {
      ...reply.getHeaders(),
      'content-type': passive.test(attachment.mediaType) ? attachment.mediaType : 'application/octet-stream',
      'content-length': bytes.length,
      'content-disposition': dispositionOf(attachment),
      'x-content-type-options': 'nosniff',
      'content-security-policy': "sandbox; default-src 'none'",
      'cache-control': 'private, no-store',
      'x-trace-id': trace.traceId,
    });
    outgoing.end(bytes);
  }
}
