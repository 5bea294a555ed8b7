export { ScriptedModel } from './scripted-model.js';
export type { ScriptedAnswer, ScriptedReply, ScriptedToolCall } from './scripted-model.js';
