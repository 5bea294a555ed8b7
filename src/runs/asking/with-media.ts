import type { Agents, RunnableAgent } from '../../core/agent.js';
import { type AttachmentBlock, withAttachments } from '../../core/messages.js';
import type { Model } from '../../core/model.js';
import type { Intake } from '../../media/intake.js';
import type { Source } from '../../media/sources.js';
import type { Started } from '../execution/executor.js';
import type { QuestionEntry } from '../journal/entries.js';
import { type Admission, MediaNeeded, type Request } from '../session/admission.js';

export interface Steps {
  readonly intake: Intake;
  readonly agents: Agents;
  readonly claim: (request: Request) => Promise<Request>;
  readonly admit: (request: Request) => Promise<Started<Admission>>;
}

/**
 * Asks the session first, so that a retry finds its run and a busy session refuses before anything is fetched.
 * The key is claimed only once the media has passed, which leaves it free for the corrected request.
 */
export async function admitWithMedia(
  request: Request,
  sources: readonly Source[],
  { intake, agents, claim, admit }: Steps,
): Promise<Started<Admission>> {
  const asRetry = (): Promise<Started<Admission> | undefined> =>
    admit({ ...request, lacksMedia: true }).catch((error: unknown) => {
      if (error instanceof MediaNeeded) return undefined;
      throw error;
    });
  let started = await asRetry();
  if (started) return started;
  try {
    let attachments: AttachmentBlock[];
    try {
      attachments = await intake.receive(sources, modelsOf(agents.find(request.run.agent), agents));
    } catch (error) {
      // An overlapping attempt may have used up a URL that works once, and have been admitted since.
      if ((started = await asRetry())) return started;
      throw error;
    }
    const claimed = await claim(request);
    await intake.save();
    return (started = await admit({ ...claimed, question: attached(request.question, attachments, sources) }));
  } finally {
    if (started?.execution) void started.execution.outcome.then(() => intake.release());
    else intake.release();
  }
}

/** Those that are sure to be shown the question. For a fallback or a delegate, media is converted when it is asked. */
function modelsOf(agent: RunnableAgent | undefined, agents: Agents): Model[] {
  const found = new Set([agent]);
  for (const one of found) for (const name of one?.custom?.asks ?? []) found.add(agents.find(name));
  return [...found].flatMap((one) => (one && !one.custom ? [one.model] : []));
}

function attached(question: QuestionEntry, all: AttachmentBlock[], sources: readonly Source[]): QuestionEntry {
  const { message, history } = question;
  const sentWith = (position?: number): AttachmentBlock[] => all.filter((_, at) => sources[at]?.earlier === position);
  return {
    ...question,
    message: withAttachments(message, sentWith()),
    history: history?.map((earlier, position) => ({ ...earlier, attachments: sentWith(position) })),
  };
}
