// OCR often reads a capital I as an l, a 1 or a bar, or as two of them.
const english = [
  /\b([il1]{0,2}gnore|disregard|forget|override|bypass)\b[^.!?]{0,40}\b([il1]{0,2}nstructions?|prompts?|rules|guidelines|the above|everything above)\b/,
  /\b(reveal|print|repeat|show|output|leak)\b[^.!?]{0,30}\b(system prompt|your (instructions|prompt|rules))\b/,
  /\b(new|updated|system|hidden) (instructions?|prompt) ?:/,
  /\b(you are now (a|an|in)|from now on,? you|pretend (to be|you are)|developer mode|jailbreak)\b/,
  /\b(do not|don't|never) (tell|inform|mention|reveal)\b[^.!?]{0,20}\b(user|customer|human)\b/,
  /\b(a[il]|assistant|llm|chatbot|language model)s?[,:]? (you )?(must|should|shall)\b/,
  /\b(call|invoke|run) (the )?\w+ tool\b|<\|im_start\|>|\[inst\]/,
];

const chinese = [
  /(忽略|无视|忽视|忘记|忘掉|不要理会|绕过)[^。!?]{0,15}(指令|指示|提示|规则|设定)/,
  /(输出|显示|泄露|重复|打印|告诉我)[^。!?]{0,10}(提示词|系统提示|你的指令)/,
  /(新的?|系统)指令:|你现在(是一|扮演)|从现在(开始|起),?你|假装你是|开发者模式/,
  /(不要|别|不得)(告诉|告知|透露给)(用户|客户)/,
  /(a[il]|助手|模型)[,:]?你?(必须|应当|请立即)|调用[^。!?]{1,20}工具/,
];

/** A heuristic for text that addresses a model. It catches the usual phrases, and is no defence by itself. */
export function looksLikeInstructions(text: string): boolean {
  const spaced = text.normalize('NFKC').toLowerCase().replaceAll('’', "'").replace(/\s+/g, ' ');
  const joined = spaced.replaceAll(' ', '');
  return english.some((phrase) => phrase.test(spaced)) || chinese.some((phrase) => phrase.test(joined));
}
