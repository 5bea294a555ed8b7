import { LoaderCircle, type LucideIcon } from 'lucide-react';
import { cloneElement, type ComponentProps, type ReactElement, type ReactNode, useId } from 'react';

interface ButtonProps extends ComponentProps<'button'> {
  variant?: 'default' | 'primary' | 'danger' | 'ghost';
  /** With no text beside it, give an `aria-label`. */
  icon?: LucideIcon;
  busy?: boolean;
}

/** For a link that looks the same, use `className="button"`. */
export function Button({ variant = 'default', icon: Icon, busy, disabled, children, ...rest }: ButtonProps) {
  const className = `button ${variant} ${children ? '' : 'square'}`;
  return (
    <button type="button" className={className} title={rest['aria-label']} disabled={disabled || busy} {...rest}>
      {busy ? <LoaderCircle className="spin" /> : Icon && <Icon />}
      {children}
    </button>
  );
}

/** Labels a plain input, select or textarea. */
export function Field(props: { label: string; hint?: ReactNode; children: ReactElement<ComponentProps<'input'>> }) {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{props.label}</label>
      {cloneElement(props.children, { id, 'aria-describedby': props.hint ? `${id}-hint` : undefined })}
      {props.hint && <small id={`${id}-hint`}>{props.hint}</small>}
    </div>
  );
}
