/** What a search of knowledge returns: text within the agent's limits, whose lines of JSON are the run's sources. */
export class Findings {
  constructor(
    readonly text: string,
    /** Some of what was to be searched could not be, or not in full. */
    readonly partial: boolean,
  ) {}
}
