import { createRequire } from 'node:module';
import type { INestApplication } from '@nestjs/common';
import { DocumentBuilder, type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';

const { version, description } = createRequire(import.meta.url)('../../package.json') as Record<
  'version' | 'description',
  string
>;

/** Serves Swagger UI at /docs and the document at /openapi.json. The document is made on first use. */
export function serveOpenApi(app: INestApplication): void {
  const createDocument = (): OpenAPIObject => {
    const builder = new DocumentBuilder().setTitle('agent-gateway').setVersion(version).setDescription(description);
    const bearer = { type: 'http', scheme: 'bearer', bearerFormat: 'API key or JWT' } as const;
    const document = SwaggerModule.createDocument(app, builder.addBearerAuth(bearer).build(), {
      operationIdFactory: (_controller, method) => method,
    });
    // A reference cannot say so itself without an allOf, which trips Java generators.
    for (const name of ['Run', 'RunError'])
      Object.assign(document.components?.schemas?.[name] ?? {}, { nullable: true });
    return document;
  };
  SwaggerModule.setup('docs', app, createDocument, { ui: false, raw: ['json'], jsonDocumentUrl: 'openapi.json' });
  SwaggerModule.setup('docs', app, () => withFileForms(createDocument()), {
    raw: false,
    customSiteTitle: 'agent-gateway',
    swaggerOptions: { validatorUrl: null },
  });
}

/** Gives uploads a file picker. Only Swagger UI is told: with two kinds of content, a generated Java client does not compile. */
function withFileForms(document: OpenAPIObject): OpenAPIObject {
  for (const { operationId = '', requestBody } of Object.values(document.paths).flatMap(({ post, put }) =>
    [post ?? [], put ?? []].flat(),
  )) {
    if (!['addDocuments', 'putDocument'].includes(operationId) || !requestBody || '$ref' in requestBody) continue;
    requestBody.content['multipart/form-data'] = {
      schema: { type: 'object', title: 'One file', properties: { file: { type: 'string', format: 'binary' } } },
    };
  }
  return document;
}
