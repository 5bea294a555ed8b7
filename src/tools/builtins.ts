import type { BuiltinName } from '../config/builtin-tool-schema.js';
import { GatewayError } from '../core/errors.js';
import { type Tool, ToolError } from '../core/tool.js';
import type { ToolBreaker } from './breaker.js';
import type { Builtin, BuiltinParts } from './builtin.js';
import { configuredTool } from './configured-tool.js';
import { Outage } from './failures.js';
import { generateImage } from './media/generate-image.js';
import { cropImageTool, readImageText } from './media/look-closely.js';
import { speechToText } from './media/speech-to-text.js';
import { textToSpeech } from './media/text-to-speech.js';
import type { Transcriber } from './media/transcriber.js';
import type { ParameterCompiler } from './parameters.js';
import type { Policy } from './policy.js';
import { executePython } from './python/execute-python.js';

const builtins: Record<BuiltinName, (parts: BuiltinParts) => Builtin> = {
  generate_image: generateImage,
  speech_to_text: speechToText,
  text_to_speech: textToSpeech,
  crop_image: cropImageTool,
  read_image_text: readImageText,
  execute_python: executePython,
};

export interface OpenBuiltin {
  readonly tool: Tool;
  readonly transcriber?: Transcriber;
  close(): Promise<void>;
}

interface Surroundings extends BuiltinParts {
  readonly name: string;
  readonly policy: Policy;
  readonly compiler: ParameterCompiler;
  readonly breaker?: ToolBreaker;
}

/** What is wrong with a piece of media is as useful to the model as it is to a caller. */
function tellModel(error: unknown): never {
  throw error instanceof GatewayError ? new ToolError(error.message, { cause: error }) : error;
}

/** Gives a built-in tool the policy and the breaker of its entry. */
export function openBuiltin(kind: BuiltinName, surroundings: Surroundings): OpenBuiltin {
  const { name, entry, policy, compiler, breaker } = surroundings;
  const builtin = builtins[kind](surroundings);
  const { properties, required, transcribe } = builtin;
  const timeoutMs = entry.timeout ?? builtin.timeoutMs;
  const guarded = <Result>(signal: AbortSignal, work: () => Promise<Result>): Promise<Result> =>
    (breaker ? breaker.run(signal, work) : work()).catch(tellModel);

  return {
    tool: configuredTool({
      ...policy,
      name,
      timeoutMs,
      description: entry.description ?? builtin.description,
      effect: entry.effect ?? builtin.effect,
      parameters: compiler.compile({ properties, required }, []),
      backend: {
        target: `builtin ${kind} ${builtin.target ?? ''}`.trim(),
        call: async (args, context) => ({ value: await guarded(context.signal, () => builtin.run(args, context)) }),
      },
    }),
    transcriber: transcribe && {
      async transcribe(media, stop) {
        const timeout = AbortSignal.timeout(timeoutMs);
        const signal = AbortSignal.any([stop, timeout]);
        return guarded(signal, () => transcribe(media, signal)).catch((error: unknown) => {
          stop.throwIfAborted();
          throw timeout.aborted ? new Outage(`The service did not answer within ${timeoutMs / 1000}s.`) : error;
        });
      },
    },
    close: async () => builtin.close?.(),
  };
}
