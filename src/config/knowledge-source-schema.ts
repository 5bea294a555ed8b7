import { z } from 'zod';
import { httpUrl, text } from './fields.js';
import { flag, timeout } from './values.js';

const bucketUrl = /^(s3|oss):\/\/([\w.-]+)(?:\/(.*))?$/i;

const mapping = z.strictObject({
  url: text.describe('A folder, s3://bucket/prefix or oss://bucket/prefix.'),
  every: timeout.prefault('5m').describe('How often the base is synchronised.'),
  endpoint: httpUrl.optional().describe("Of a server other than Amazon's, or than OSS's public one."),
  region: text.optional(),
  access_key_id: text.optional().describe('Without a key, the bucket is read anonymously.'),
  secret_access_key: text.optional(),
  session_token: text.optional(),
  path_style: flag
    .optional()
    .describe('The bucket goes in the path, not the host name. On with an endpoint, except on OSS.'),
});

export interface BucketSettings {
  readonly bucket: string;
  /** Empty, or ends in a slash. */
  readonly prefix: string;
  readonly endpoint?: string;
  readonly region: string;
  readonly pathStyle: boolean;
  readonly credentials?: { accessKeyId: string; secretAccessKey: string; sessionToken?: string };
}

export type SourceSettings = { readonly every: number } & ({ readonly folder: string } | BucketSettings);

function settingsOf({ url, every, ...access }: z.output<typeof mapping>, context: z.RefinementCtx): SourceSettings {
  const refuse = (message: string): void => context.addIssue(message);
  const [, scheme, bucket, path = ''] = bucketUrl.exec(url) ?? [];
  if (!bucket) {
    if (url.includes('://')) refuse('Write a folder, s3://bucket/prefix or oss://bucket/prefix');
    else if (Object.keys(access).length) refuse(`A folder has no ${Object.keys(access).join(' or ')}`);
    return { every, folder: url };
  }
  const { access_key_id: accessKeyId, secret_access_key: secretAccessKey, session_token: sessionToken } = access;
  const oss = scheme?.toLowerCase() === 'oss' || /\.aliyuncs\.com\/?$/i.test(access.endpoint ?? '');
  const region = access.region?.toLowerCase().replace(/^oss-/, '');
  if (!accessKeyId !== !secretAccessKey) refuse('Give both access_key_id and secret_access_key, or neither');
  if (oss && !region && !access.endpoint) refuse('OSS needs a region, such as cn-hangzhou, or an endpoint');
  if (oss && access.path_style) refuse('OSS denies requests in path style. Remove path_style');
  return {
    every,
    bucket,
    prefix: path.replace(/([^/])$/, '$1/'),
    endpoint: access.endpoint ?? (oss ? `https://s3.oss-${region}.aliyuncs.com` : undefined),
    region: region ?? 'us-east-1',
    pathStyle: access.path_style ?? (!oss && access.endpoint !== undefined),
    credentials: accessKeyId && secretAccessKey ? { accessKeyId, secretAccessKey, sessionToken } : undefined,
  };
}

/** `source:` of a knowledge base: its `url` alone, or a mapping. */
export const sourceSchema = z
  .preprocess(
    (value: string | z.input<typeof mapping>) => (typeof value === 'string' ? { url: value } : value),
    mapping,
  )
  .transform(settingsOf);
