import { applyDecorators, Delete, Get, Param, Post, Put, type Type } from '@nestjs/common';
import { ApiExtraModels, ApiOperation, ApiResponse, getSchemaPath } from '@nestjs/swagger';
import { GatewayError } from '../core/errors.js';
import { AgentGateway } from '../gateway.js';
import { type SearchView, searchView } from '../knowledge/search-view.js';
import {
  type BaseView,
  type DocumentPage,
  type DocumentView,
  type Inspection,
  noDocument,
  type Place,
} from '../knowledge/service.js';
import type { SyncView } from '../knowledge/sources/view.js';
import {
  AddQueryDto,
  DeleteDocumentsDto,
  documentIdRule,
  DocumentsDto,
  DocumentsQueryDto,
  SearchDto,
  TextDocumentDto,
  UploadDto,
} from './dto/knowledge-requests.js';
import { type DocumentCountDto, knowledgeEnvelopes as envelopes } from './dto/knowledge.js';
import { syncEnvelope } from './dto/knowledge-sync.js';
import { PageQueryDto, UserQueryDto } from './dto/requests.js';
import { Roles } from './http/access.guard.js';
import { DocumentsBody, type ReadDocuments } from './http/documents-body.js';
import { Exchange, Http } from './http/exchange.js';
import { ValidBody, ValidQuery } from './http/validation.pipe.js';
import { KnowledgeAccess } from './knowledge-access.js';
import { GuardedController, Replies, Takes } from './routes.js';

const auditedIds = 100;
const exampleText = 'A refund takes a week.';

function TakesDocuments(summary: string, json: Type, value: object, reply: Type): MethodDecorator {
  // With a form as a second kind of content, openapi-generator writes a Java client that does not compile.
  const content = { 'application/json': { schema: { $ref: getSchemaPath(json) }, examples: { example: { value } } } };
  const description = 'Files go as multipart/form-data, with the fields of DocumentUpload.';
  return applyDecorators(
    Replies(summary, reply),
    ApiExtraModels(json, UploadDto),
    ApiOperation({ summary, requestBody: { required: true, description, content } }),
    ApiResponse({ status: 202, type: reply, description: 'Stored, and not searchable yet.' }),
  );
}

function checked(id: string): string {
  const problem = documentIdRule(id);
  if (problem) throw new GatewayError('invalid_request', `A document's id ${problem}.`);
  return id;
}

@GuardedController('Knowledge')
export class KnowledgeController {
  private readonly access: KnowledgeAccess;

  constructor(private readonly gateway: AgentGateway) {
    this.access = new KnowledgeAccess(gateway);
  }

  @Get('knowledge')
  @Roles('invoke', 'admin')
  @Replies('List the knowledge bases that these credentials may search', envelopes.bases)
  async listKnowledgeBases(@Http() exchange: Exchange): Promise<{ items: BaseView[]; next_cursor: null }> {
    const { knowledge } = this.gateway;
    const bases = knowledge.names.length ? await (await knowledge.service()).bases(this.access.asker(exchange)) : [];
    return { items: bases.filter(({ name }) => this.access.mayRead(exchange, name)), next_cursor: null };
  }

  @Post('knowledge/:name/search')
  @Takes(SearchDto, { query: 'How long does a refund take?' })
  @Roles('invoke', 'admin')
  @Replies('Find the passages that answer a query', envelopes.search)
  async searchKnowledge(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @ValidBody(SearchDto) body: SearchDto,
  ): Promise<SearchView> {
    const { query, filter, top_k: topK, include_image: image = false } = body;
    return searchView(name, await this.access.search(exchange, name, body.user_id, { query, topK, filter, image }));
  }

  @Post('knowledge/:name/documents')
  @Roles('admin')
  @TakesDocuments(
    'Add or replace documents, as files or as text',
    DocumentsDto,
    { documents: [{ id: 'example', text: exampleText }] },
    envelopes.documents,
  )
  async addDocuments(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @ValidQuery(AddQueryDto) query: AddQueryDto,
    @DocumentsBody() read: ReadDocuments,
  ): Promise<DocumentPage> {
    return { items: await this.add(exchange, name, query, read), next_cursor: null };
  }

  @Put('knowledge/:name/documents/:id')
  @Roles('admin')
  @TakesDocuments('Add or replace one document', TextDocumentDto, { text: exampleText }, envelopes.document)
  async putDocument(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @Param('id') id: string,
    @ValidQuery(AddQueryDto) query: AddQueryDto,
    @DocumentsBody() read: ReadDocuments,
  ): Promise<DocumentView | undefined> {
    return (await this.add(exchange, name, query, read, checked(id)))[0];
  }

  @Get('knowledge/:name/documents')
  @Roles('admin')
  @Replies('List documents, in the order of their ids', envelopes.documents)
  async listDocuments(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @ValidQuery(DocumentsQueryDto) query: DocumentsQueryDto,
  ): Promise<DocumentPage> {
    const { service, place } = await this.access.read(exchange, name, query.user_id);
    return service.list(place, { limit: query.limit, cursor: query.cursor, status: query.status });
  }

  @Get('knowledge/:name/documents/:id')
  @Roles('admin')
  @Replies("Read a document's status, and a page of its chunks", envelopes.inspection)
  async getDocument(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @Param('id') id: string,
    @ValidQuery(PageQueryDto) query: PageQueryDto,
  ): Promise<Inspection> {
    const { service, place } = await this.access.read(exchange, name, query.user_id);
    return service.inspect(place, checked(id), { limit: query.limit, cursor: query.cursor });
  }

  @Delete('knowledge/:name/documents/:id')
  @Roles('admin')
  @Replies('Delete a document, also while it is being indexed', envelopes.count)
  async deleteDocument(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @Param('id') id: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<DocumentCountDto> {
    const deleted = await this.deleteDocuments(exchange, name, { user_id: query.user_id, ids: [checked(id)] });
    if (deleted.documents === 0) throw noDocument();
    return deleted;
  }

  @Post('knowledge/:name/delete')
  @Takes(DeleteDocumentsDto, { ids: ['example'] })
  @Roles('admin')
  @Replies('Delete documents by their ids or their metadata, or all', envelopes.count)
  async deleteDocuments(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @ValidBody(DeleteDocumentsDto) body: DeleteDocumentsDto,
  ): Promise<DocumentCountDto> {
    const { service, place } = await this.access.change(exchange, name, body.user_id);
    // A generated Java client sends an empty list or map for one that was never set.
    const ids = body.ids?.length ? body.ids : undefined;
    const filter = Object.keys(body.filter ?? {}).length ? body.filter : undefined;
    if ((body.all ?? false) === Boolean(ids ?? filter))
      throw new GatewayError('invalid_request', 'Give ids or a filter that is not empty, or else all: true.');
    const documents = await service.delete(place, { ids, filter });
    if (documents > 0)
      await this.audit(exchange, place, 'documents.deleted', { documents, filter, ids: ids?.slice(0, auditedIds) });
    return { documents };
  }

  @Post('knowledge/:name/reembed')
  @Roles('admin')
  @Replies("Queue the kept text to be embedded by the base's present model", envelopes.count)
  async reembedKnowledge(
    @Http() exchange: Exchange,
    @Param('name') name: string,
    @ValidQuery(UserQueryDto) query: UserQueryDto,
  ): Promise<DocumentCountDto> {
    const { service, place } = await this.access.change(exchange, name, query.user_id);
    const documents = await service.reembed(place);
    await this.audit(exchange, place, 'documents.reembedded', { documents });
    return { documents };
  }

  @Post('knowledge/:name/sync')
  @Roles('admin')
  @Replies('Begin to synchronise a base with its source, unless that is under way', syncEnvelope)
  async syncKnowledge(@Http() exchange: Exchange, @Param('name') name: string): Promise<SyncView> {
    const { service, place } = await this.access.change(exchange, name);
    const sync = await service.sync(place, true);
    if (sync.started) await this.audit(exchange, place, 'documents.synchronised', {});
    return sync;
  }

  @Get('knowledge/:name/sync')
  @Roles('admin')
  @Replies("Read the progress of a base's latest synchronisation", syncEnvelope)
  async getKnowledgeSync(@Http() exchange: Exchange, @Param('name') name: string): Promise<SyncView> {
    const { service, place } = await this.access.read(exchange, name);
    return service.sync(place, false);
  }

  private async add(
    exchange: Exchange,
    name: string,
    query: AddQueryDto,
    read: ReadDocuments,
    id?: string,
  ): Promise<DocumentView[]> {
    const { service, place } = await this.access.change(exchange, name, query.user_id);
    service.assertWritable?.(place);
    const documents = await read(this.gateway.knowledge, name, id);
    // Before they are stored, since a request that ends in an error may still have stored some.
    const ids = documents.map((document) => document.id);
    await this.audit(exchange, place, 'documents.submitted', { documents: ids.length, ids: ids.slice(0, auditedIds) });
    const added = await service.add(place, documents, !query.async);
    if (query.async || added.some(({ status }) => status !== 'ready')) exchange.reply.status(202);
    return added;
  }

  private audit(exchange: Exchange, { base, tenant }: Place, type: string, details: object): Promise<void> {
    const { actor } = exchange.viewer();
    const facts = { type, tenant, actor, trace_id: exchange.trace.traceId };
    return this.gateway.audit.record({ ...facts, arguments: { knowledge: base, ...details } });
  }
}
