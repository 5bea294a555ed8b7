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
  SwaggerModule.setup('docs', app, createDocument, {
    jsonDocumentUrl: 'openapi.json',
    raw: ['json'],
    customSiteTitle: 'agent-gateway',
    swaggerOptions: { validatorUrl: null },
  });
}
