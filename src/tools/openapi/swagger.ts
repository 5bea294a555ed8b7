import { type Node, objectOf, textOf } from '../sources/references.js';

export const formType = 'application/x-www-form-urlencoded';

const styles = new Map([
  ['ssv', 'spaceDelimited'],
  ['tsv', 'tabDelimited'],
  ['pipes', 'pipeDelimited'],
]);

/** A Swagger 2 parameter holds the keywords of its schema itself. */
function upgrade(parameter: Node): Node {
  const { schema, required, collectionFormat, ...keywords } = parameter;
  return {
    name: parameter.name,
    in: parameter.in,
    required,
    schema: { ...objectOf(schema), ...keywords },
    style: styles.get(textOf(collectionFormat)),
    explode: parameter.type !== 'array' || collectionFormat === 'multi',
  };
}

/** The parameters and the request body of a Swagger 2 operation, as OpenAPI 3 writes them. */
export function fromSwagger(all: readonly Node[], consumes: readonly unknown[]): { parameters: Node[]; body?: Node } {
  const parameters = all.filter((one) => one.in !== 'body' && one.in !== 'formData').map(upgrade);
  const types = consumes.map(textOf);
  const body = all.find((one) => one.in === 'body');
  if (body) {
    const content = (types.length ? types : ['application/json']).map((type) => [type, { schema: body.schema }]);
    return { parameters, body: { ...body, content: Object.fromEntries(content) as Node } };
  }
  const fields = all.filter((one) => one.in === 'formData').map(upgrade);
  if (!fields.length) return { parameters };
  // springfox says application/json for forms too.
  const type = types.includes('multipart/form-data') && !types.includes(formType) ? 'multipart/form-data' : formType;
  const schema = {
    properties: Object.fromEntries(fields.map((field) => [textOf(field.name), field.schema])),
    required: fields.filter(({ required }) => required).map(({ name }) => name),
  };
  const encoding = Object.fromEntries(fields.map((field) => [textOf(field.name), field]));
  return { parameters, body: { required: true, content: { [type]: { schema, encoding } } } };
}
